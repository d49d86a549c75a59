/* Decompresses a section into memory. */
#ifndef USP_BASE_DECOMPRESS_H
#define USP_BASE_DECOMPRESS_H

#include "base/expander.h"

/* Deflate cannot exceed this ratio, and real zstd and xz sections stay far below it. */
enum { USP_MAX_COMPRESSION_RATIO = 1032 };

/* Decompresses all of `input` into a block that the caller frees. `*size` gives the exact size of
 * the result, except for xz, where it receives it. */
usp_status usp_decompress(const usp_allocator *allocator, usp_compression compression,
                          usp_bytes input, uint8_t **output, uint64_t *size, usp_error *err);

#endif
