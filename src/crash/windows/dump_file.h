/* A new file in the folder for dumps. It is for its owner only, and gets its name once it is whole.
 * Only usp_dump_file_prepare uses the process's heap. */
#ifndef USP_CRASH_WINDOWS_DUMP_FILE_H
#define USP_CRASH_WINDOWS_DUMP_FILE_H

#include "crash/dump_folder.h"

#include <windows.h>

typedef struct usp_dump_file {
    const usp_crash_settings *settings;
    const char *program; /* its path */
    uint64_t time;
    HANDLE folder, file;
    uint64_t size;
    const char *failure; /* why there is no dump, or NULL */
    char name[USP_DUMP_NAME_SIZE];
} usp_dump_file;

/* Finds the process's user, and makes the permissions that dumps get. */
bool usp_dump_file_prepare(void);

/* The caller sets the first three fields. Creates the folder too. Follow a success with a close. */
bool usp_dump_file_create(usp_dump_file *dump);
/* A usp_minidump_write_fn, whose context is the dump. */
bool usp_dump_file_write(void *context, uint64_t offset, usp_bytes bytes);
/* Names a whole file, or else removes it. Then trims the folder. */
void usp_dump_file_close(usp_dump_file *dump, bool is_whole);

#endif
