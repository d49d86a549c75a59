/* The names of dumps, and the limit on their folder. Async-signal-safe. */
#ifndef USP_CRASH_DUMP_FOLDER_H
#define USP_CRASH_DUMP_FOLDER_H

#include "base/safe_text.h"
#include "crash/settings.h"

enum {
    USP_DUMP_NAME_SIZE = 256,
    /* If a dump's name is taken, the name for the next second is tried, this many times. */
    USP_DUMP_NAME_ATTEMPTS = 1000,
};

/* A dump that is still being written may have this after its name. */
#define USP_DUMP_PART_SUFFIX ".part"
/* Ends each dump, beyond all that a reader looks at, and tells it from other programs' dumps. */
#define USP_DUMP_OWN_MARK "unspool-crash-1"

/* Adds PROGRAM-TIME-PID.dmp. `program` is a path, and `time` is in seconds since 1970. */
void usp_dump_add_name(usp_safe_text *text, const char *program, uint64_t time, uint64_t pid);

/* The host's view of the folder. */
typedef struct usp_dump_folder {
    void *context;
    /* Calls `visit` with the name of each entry. */
    void (*list)(void *context, void (*visit)(void *visitor, const char *name), void *visitor);
    /* Gives the size of an entry that is named like a dump. False unless the entry is a regular
     * file that a handler wrote for this user. */
    bool (*measure_own)(void *context, const char *name, uint64_t *size);
    void (*remove)(void *context, const char *name);
} usp_dump_folder;

/* Removes the oldest of our dumps, other than `newest`, until the folder is within the limits. */
void usp_dump_folder_trim(const usp_dump_folder *folder, const usp_crash_settings *settings,
                          const char *newest);

#endif
