/* The file of this process's minidump: it has a name of its own only once it is whole, and never
 * takes another file's place. Async-signal-safe. */
#ifndef USP_CRASH_LINUX_DUMP_FILE_H
#define USP_CRASH_LINUX_DUMP_FILE_H

#include "crash/dump_folder.h"

typedef struct usp_dump_file {
    const usp_crash_settings *settings;
    uint64_t time;
    long descriptor;
    long failure; /* the first, as a negated error number */
    uint64_t position, size;
    uint64_t descriptor_limits[2]; /* the soft and hard one, to restore; 0 if they are unchanged */
    char program[USP_PATH_SIZE];
    char part_path[USP_PATH_SIZE + USP_DUMP_NAME_SIZE];
} usp_dump_file;

/* Creates the file, and makes room for the descriptors that writing a dump needs. If there is no
 * other way and the process `is_dying`, it closes some of the program's. */
bool usp_dump_file_create(usp_dump_file *file, const usp_crash_settings *settings, uint64_t time,
                          bool is_dying);
/* A usp_minidump_write_fn. */
bool usp_dump_file_write(void *file, uint64_t offset, usp_bytes bytes);
/* Call it even after a failed creation. Gives a whole file its name, or else removes the file, and
 * keeps the folder within its limits. `remark` gets the report's line on the outcome. */
void usp_dump_file_finish(usp_dump_file *file, bool is_whole, usp_safe_text *remark);

#endif
