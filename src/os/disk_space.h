/* Hints about the disk space of a file that is being written. */
#ifndef USP_OS_DISK_SPACE_H
#define USP_OS_DISK_SPACE_H

#include <stdio.h>

/* Says that `size` more bytes are about to be written to the stream. It changes no content. */
void usp_disk_space_reserve(FILE *stream, size_t size);

#endif
