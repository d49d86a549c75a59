/* Decompresses a section into memory. */
#ifndef USP_BASE_DECOMPRESS_H
#define USP_BASE_DECOMPRESS_H

#include "base/expander.h"

/* Deflate cannot exceed this ratio, and real zstd and xz sections stay far below it. */
#define USP_MAX_COMPRESSION_RATIO 1032

/* Decompresses all of `input` into a block that the caller frees. The caller gives the result's
 * exact size in `*size`, except for xz, where `*size` receives it. */
usp_status usp_decompress(const usp_allocator *allocator, usp_compression compression,
                          usp_bytes input, uint8_t **output, uint64_t *size, usp_error *err);

/* Decompresses the first `size` bytes of zlib or zstd data that goes on after them, into a block of
 * USP_START_MARGIN bytes more. The data's checksum is at its end, so it is not tested. */
enum { USP_START_MARGIN = 64 << 10 };
bool usp_decompress_start(const usp_allocator *allocator, usp_compression compression,
                          usp_bytes input, uint8_t *output, size_t size);

#endif
