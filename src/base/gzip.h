/* gzip compression, through libdeflate where the build has it. */
#ifndef USP_BASE_GZIP_H
#define USP_BASE_GZIP_H

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/error.h"

/* The caller frees `*output`, after a failure too. */
usp_status usp_gzip(const usp_allocator *allocator, usp_bytes input, uint8_t **output, size_t *size,
                    usp_error *err);

#endif
