/* Decompression, through libraries that are optional at build time. Where one is absent, its
 * calls fail with USP_E_UNSUPPORTED and name it. */
#ifndef USP_BASE_DECOMPRESS_H
#define USP_BASE_DECOMPRESS_H

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/error.h"

typedef enum usp_compression {
    USP_COMPRESSION_NONE,
    USP_COMPRESSION_ZLIB,
    USP_COMPRESSION_ZSTD,
    USP_COMPRESSION_XZ,
} usp_compression;

/* Deflate cannot exceed this ratio, and real zstd and xz sections stay far below it. */
enum { USP_MAX_COMPRESSION_RATIO = 1032 };

/* Decompresses all of `input` into a block that the caller frees. `*size` gives the exact size of
 * the result, except for xz, where it receives it. */
usp_status usp_decompress(const usp_allocator *allocator, usp_compression compression,
                          usp_bytes input, uint8_t **output, uint64_t *size, usp_error *err);

/* One zstd stream that arrives in pieces. */
typedef struct usp_zstd_stream usp_zstd_stream;

usp_status usp_zstd_stream_create(usp_zstd_stream **stream, usp_error *err);
void usp_zstd_stream_destroy(usp_zstd_stream *stream);

/* Takes what it uses off `input`. If it fills `output`, more may wait even with no input left. */
usp_status usp_zstd_stream_read(usp_zstd_stream *stream, usp_bytes *input, void *output,
                                size_t capacity, size_t *produced, usp_error *err);

#endif
