/* Reads files and folders, such as those of /proc, without allocation. Async-signal-safe. */
#ifndef USP_SELF_LINUX_READING_H
#define USP_SELF_LINUX_READING_H

#include "base/text.h"

typedef struct usp_own_lines {
    long descriptor;
    size_t start, end;
    uint8_t buffer[USP_PATH_SIZE];
} usp_own_lines;

/* False, with nothing left to close, if the file cannot be read or is empty. */
bool usp_own_lines_open(usp_own_lines *reader, const char *path);
/* The line lasts until the next call, and is followed in memory by its newline. A line that does
 * not fit the buffer is passed over. */
bool usp_own_lines_next(usp_own_lines *reader, usp_bytes *line);
void usp_own_lines_close(usp_own_lines *reader);

/* Calls `visit` with the name of each entry. */
void usp_own_list_folder(const char *path, void (*visit)(void *visitor, const char *name),
                         void *visitor);

#endif
