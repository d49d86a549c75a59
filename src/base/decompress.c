#include "base/decompress.h"

#if USP_HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif
#if USP_HAVE_LZMA
#include <lzma.h>
#endif
#if USP_HAVE_ZSTD
#include <zstd.h>
#endif

__attribute__((unused)) static usp_status fail_damaged(usp_error *err) {
    return usp_fail(err, USP_E_MALFORMED, "compressed data is damaged");
}

static usp_status fail_too_large(usp_error *err) {
    return usp_fail(err, USP_E_LIMIT, "compressed data expands more than 1032 times");
}

static uint64_t largest_output(usp_bytes input) {
    return usp_min((uint64_t)input.size * USP_MAX_COMPRESSION_RATIO, SIZE_MAX / 2);
}

#if USP_HAVE_LIBDEFLATE
static usp_status expand_zlib(usp_bytes input, void *output, size_t size, usp_error *err) {
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return usp_fail_memory(err);
    enum libdeflate_result result =
        libdeflate_zlib_decompress(decompressor, input.data, input.size, output, size, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS ? USP_OK : fail_damaged(err);
}
#else
static usp_status expand_zlib(usp_bytes input, void *output, size_t size, usp_error *err) {
    (void)input, (void)output, (void)size;
    return usp_fail(err, USP_E_UNSUPPORTED, "zlib data needs a build with libdeflate");
}
#endif

#if USP_HAVE_ZSTD
static usp_status expand_zstd(usp_bytes input, void *output, size_t size, usp_error *err) {
    return ZSTD_decompress(output, size, input.data, input.size) == size ? USP_OK
                                                                         : fail_damaged(err);
}

usp_status usp_zstd_stream_create(usp_zstd_stream **stream, usp_error *err) {
    *stream = (usp_zstd_stream *)ZSTD_createDStream();
    return *stream ? USP_OK : usp_fail_memory(err);
}

void usp_zstd_stream_destroy(usp_zstd_stream *stream) {
    ZSTD_freeDStream((ZSTD_DStream *)stream);
}

usp_status usp_zstd_stream_read(usp_zstd_stream *stream, usp_bytes *input, void *output,
                                size_t capacity, size_t *produced, usp_error *err) {
    ZSTD_inBuffer from = {input->data, input->size, 0};
    ZSTD_outBuffer to = {output, capacity, 0};
    size_t result = ZSTD_decompressStream((ZSTD_DStream *)stream, &to, &from);
    *input = usp_bytes_clip(*input, from.pos, UINT64_MAX);
    *produced = to.pos;
    return ZSTD_isError(result) ? fail_damaged(err) : USP_OK;
}
#else
static usp_status fail_without_zstd(usp_error *err) {
    return usp_fail(err, USP_E_UNSUPPORTED, "zstd data needs a build with libzstd");
}

static usp_status expand_zstd(usp_bytes input, void *output, size_t size, usp_error *err) {
    (void)input, (void)output, (void)size;
    return fail_without_zstd(err);
}

usp_status usp_zstd_stream_create(usp_zstd_stream **stream, usp_error *err) {
    *stream = NULL;
    return fail_without_zstd(err);
}

void usp_zstd_stream_destroy(usp_zstd_stream *stream) {
    (void)stream;
}

usp_status usp_zstd_stream_read(usp_zstd_stream *stream, usp_bytes *input, void *output,
                                size_t capacity, size_t *produced, usp_error *err) {
    (void)stream, (void)input, (void)output, (void)capacity;
    *produced = 0;
    return fail_without_zstd(err);
}
#endif

#if USP_HAVE_LZMA
/* The size is not known beforehand, so the block grows. On failure the caller still frees it. */
static usp_status expand_xz(const usp_allocator *allocator, usp_bytes input, uint8_t **output,
                            uint64_t *size, usp_error *err) {
    enum { DECODER_MEMORY_LIMIT = 256 << 20 };
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, DECODER_MEMORY_LIMIT, 0);
    stream.next_in = input.data;
    stream.avail_in = input.size;
    while (result == LZMA_OK && stream.total_out <= largest_output(input)) {
        size_t used = (size_t)stream.total_out;
        size_t capacity = used * 2 + input.size;
        uint8_t *grown = usp_resize(allocator, *output, capacity, 1);
        if (!grown) {
            result = LZMA_MEM_ERROR;
            break;
        }
        *output = grown;
        stream.next_out = grown + used;
        stream.avail_out = capacity - used;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return USP_OK;
    if (result == LZMA_OK)
        return fail_too_large(err);
    return result == LZMA_MEM_ERROR ? usp_fail_memory(err) : fail_damaged(err);
}
#else
/* NOLINTBEGIN(readability-non-const-parameter): the twin of the function above */
static usp_status expand_xz(const usp_allocator *allocator, usp_bytes input, uint8_t **output,
                            uint64_t *size, usp_error *err) {
    (void)allocator, (void)input, (void)output, (void)size;
    return usp_fail(err, USP_E_UNSUPPORTED, "xz data needs a build with liblzma");
}
/* NOLINTEND(readability-non-const-parameter) */
#endif

static usp_status expand_sized(const usp_allocator *allocator, usp_compression compression,
                               usp_bytes input, uint8_t **output, uint64_t size, usp_error *err) {
    if (size > largest_output(input))
        return fail_too_large(err);
    *output = usp_resize(allocator, NULL, (size_t)size, 1);
    if (!*output)
        return usp_fail_memory(err);
    return compression == USP_COMPRESSION_ZSTD ? expand_zstd(input, *output, (size_t)size, err)
                                               : expand_zlib(input, *output, (size_t)size, err);
}

usp_status usp_decompress(const usp_allocator *allocator, usp_compression compression,
                          usp_bytes input, uint8_t **output, uint64_t *size, usp_error *err) {
    *output = NULL;
    usp_status status = compression == USP_COMPRESSION_XZ
                            ? expand_xz(allocator, input, output, size, err)
                            : expand_sized(allocator, compression, input, output, *size, err);
    if (status != USP_OK) {
        usp_free(allocator, *output);
        *output = NULL;
    }
    return status;
}
