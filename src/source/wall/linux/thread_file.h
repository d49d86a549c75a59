/* A one-line file under /proc/PID/task/TID that is read in every round. It is kept open, which is
 * several times faster, for as long as there are descriptors to spare. */
#ifndef USP_SOURCE_WALL_LINUX_THREAD_FILE_H
#define USP_SOURCE_WALL_LINUX_THREAD_FILE_H

#include "source/process/processes.h"

enum { USP_THREAD_LINE_SIZE = 256 };

typedef struct usp_thread_file {
    usp_thread_key thread;
    const char *name; /* static */
    int descriptor;   /* -1 if the file is opened for each reading */
} usp_thread_file;

typedef struct usp_thread_line {
    size_t size;
    uint8_t text[USP_THREAD_LINE_SIZE];
} usp_thread_line;

/* How many descriptors such files may take, so that binaries and outputs can still be opened. */
size_t usp_spare_descriptor_count(void);

/* Each keeps `*spare_count` up to date. False if the file cannot be opened. */
bool usp_thread_file_init(usp_thread_file *file, usp_thread_key thread, const char *name,
                          size_t *spare_count);
void usp_thread_file_deinit(usp_thread_file *file, size_t *spare_count);

/* On false the line is empty, and errno is ESRCH if the thread is gone. */
bool usp_thread_file_read(const usp_thread_file *file, usp_thread_line *line);

static inline usp_bytes usp_thread_line_bytes(const usp_thread_line *line) {
    return (usp_bytes){line->text, line->size};
}

#endif
