/* Copies a pipe or a compressed file to a temporary file, so that it can be mapped and read in any
 * order. Memory stays small however large the input is, and runs of zeros take no room on disk. */
#ifndef USP_OS_SPOOL_H
#define USP_OS_SPOOL_H

#include "os/input.h"

typedef struct usp_spool {
    usp_file file;
    /* Why the file holds only the start of the input. Its status is USP_OK if it holds all. */
    usp_error shortfall;
} usp_spool;

/* The most bytes to copy of an input whose contents begin with `start`. */
typedef uint64_t usp_spool_limit_fn(usp_bytes start);

/* After a success the caller closes the file. USP_E_LIMIT if the contents pass their limit. Errors
 * leave the subject to the caller. */
usp_status usp_spool_input(const usp_allocator *allocator, usp_input *input,
                           usp_spool_limit_fn *limit_for, usp_spool *spool, usp_error *err);

#endif
