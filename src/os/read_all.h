/* Reads whole files that cannot be mapped, because they state no size or may still grow. */
#ifndef USP_OS_READ_ALL_H
#define USP_OS_READ_ALL_H

#include "base/buffer.h"
#include "os/file.h"

/* Accepts only regular files, which include those under /proc. Replaces the contents of `buffer`,
 * which the caller deinitialises after a failure too. Errors leave the subject to the caller. */
usp_status usp_read_all(const usp_allocator *allocator, const char *path, usp_buffer *buffer,
                        usp_error *err);

/* Appends what is left of an open file of any kind. */
usp_status usp_read_rest(const usp_allocator *allocator, usp_file file, usp_buffer *buffer,
                         usp_error *err);

#endif
