/* gzip compression, through libdeflate where the build has it. */
#ifndef USP_BASE_GZIP_H
#define USP_BASE_GZIP_H

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/error.h"

/* The caller frees `*output`, after a failure too. */
usp_status usp_gzip(const usp_allocator *allocator, usp_bytes input, uint8_t **output, size_t *size,
                    usp_error *err);

static inline bool usp_is_gzip(usp_bytes bytes) {
    return usp_bytes_start_with(bytes, "\x1f\x8b", 2);
}

/* Decompresses all the members of a gzip file. USP_E_LIMIT if that gives more than `limit` bytes.
 * The caller frees `*output`, after a failure too. */
usp_status usp_gunzip(const usp_allocator *allocator, usp_bytes input, size_t limit,
                      uint8_t **output, size_t *size, usp_error *err);

#endif
