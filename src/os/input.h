/* A file or stream that the user named. Its first bytes have been read, so that its format can be
 * told before a reader is chosen, even where it is a pipe. Errors leave the subject to the caller.
 */
#ifndef USP_OS_INPUT_H
#define USP_OS_INPUT_H

#include "os/read_all.h"

enum { USP_INPUT_HEAD_SIZE = 16 };

typedef struct usp_input {
    usp_file file;
    uint8_t head[USP_INPUT_HEAD_SIZE];
    size_t head_size;  /* less than all only if the input is that short */
    size_t head_taken; /* by usp_input_read */
} usp_input;

/* What errors call the input: its path, or "standard input" for a path of "-". */
const char *usp_input_name(const char *path);

/* Close the input only if opening has succeeded. */
usp_status usp_input_open(const char *path, usp_input *input, usp_error *err);
void usp_input_close(usp_input *input);

static inline usp_bytes usp_input_head(const usp_input *input) {
    return (usp_bytes){input->head, input->head_size};
}

/* As usp_file_read, from the input's very start. */
usp_status usp_input_read(usp_input *input, void *buffer, size_t capacity, size_t *count,
                          usp_error *err);

/* Replaces the contents of `buffer` with the whole input. The caller deinitialises `buffer`, after
 * a failure too. */
usp_status usp_input_read_all(const usp_allocator *allocator, usp_input *input, usp_buffer *buffer,
                              usp_error *err);

#endif
