#include "base/decompress.h"

#if USP_HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif
#if USP_HAVE_ZSTD
#include <zstd.h>
#endif

static usp_status fail_damaged(usp_error *err) {
    return usp_fail(err, USP_E_MALFORMED, "compressed data is damaged");
}

static usp_status fail_too_large(usp_error *err) {
    return usp_fail(
        err, USP_E_LIMIT,
        "compressed data expands more than " USP_DIGITS_OF(USP_MAX_COMPRESSION_RATIO) " times");
}

static uint64_t largest_output(usp_bytes input) {
    return usp_min((uint64_t)input.size * USP_MAX_COMPRESSION_RATIO, SIZE_MAX / 2);
}

#if USP_HAVE_LIBDEFLATE
static enum libdeflate_result inflate_zlib(usp_bytes input, void *output, size_t size,
                                           bool *has_memory) {
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    *has_memory = decompressor != NULL;
    if (!decompressor)
        return LIBDEFLATE_BAD_DATA;
    enum libdeflate_result result =
        libdeflate_zlib_decompress(decompressor, input.data, input.size, output, size, NULL);
    libdeflate_free_decompressor(decompressor);
    return result;
}

static usp_status expand_zlib(usp_bytes input, void *output, size_t size, usp_error *err) {
    bool has_memory = false;
    if (inflate_zlib(input, output, size, &has_memory) == LIBDEFLATE_SUCCESS)
        return USP_OK;
    return has_memory ? fail_damaged(err) : usp_fail_memory(err);
}

/* libdeflate promises nothing about an output that was too small. But that output is also its only
 * window, so it holds everything before the match or stored block that did not fit, and neither can
 * exceed the margin. zlib does promise a partial output, but takes more than twice as long. */
static bool start_zlib(usp_bytes input, void *output, size_t size) {
    return inflate_zlib(input, output, size + USP_START_MARGIN, &(bool){false}) ==
           LIBDEFLATE_INSUFFICIENT_SPACE;
}
#else
static usp_status expand_zlib(usp_bytes input, void *output, size_t size, usp_error *err) {
    (void)input, (void)output, (void)size;
    return usp_fail(err, USP_E_UNSUPPORTED, "zlib data needs a build with libdeflate");
}

static bool start_zlib(usp_bytes input, void *output, size_t size) {
    (void)input, (void)output, (void)size;
    return false;
}
#endif

#if USP_HAVE_ZSTD
static usp_status expand_zstd(usp_bytes input, void *output, size_t size, usp_error *err) {
    return ZSTD_decompress(output, size, input.data, input.size) == size ? USP_OK
                                                                         : fail_damaged(err);
}
#else
static usp_status expand_zstd(usp_bytes input, void *output, size_t size, usp_error *err) {
    (void)input, (void)output, (void)size;
    return usp_fail(err, USP_E_UNSUPPORTED, "zstd data needs a build with libzstd");
}
#endif

/* The size is not known beforehand, so the block grows. On failure the caller still frees it. */
static usp_status expand_growing(const usp_allocator *allocator, usp_expander *expander,
                                 usp_bytes input, uint8_t **output, uint64_t *size,
                                 usp_error *err) {
    usp_bytes unread = input;
    for (*size = 0; *size <= largest_output(input);) {
        size_t room = (size_t)*size + input.size;
        uint8_t *grown = usp_resize(allocator, *output, (size_t)*size + room, 1);
        if (!grown)
            return usp_fail_memory(err);
        *output = grown;
        size_t produced = 0;
        USP_TRY(usp_expander_read(expander, &unread, grown + *size, room, &produced, err));
        *size += produced;
        if (usp_expander_is_whole(expander))
            return USP_OK;
        if (produced == 0)
            return fail_damaged(err);
    }
    return fail_too_large(err);
}

static usp_status expand_xz(const usp_allocator *allocator, usp_bytes input, uint8_t **output,
                            uint64_t *size, usp_error *err) {
    usp_expander *expander = NULL;
    USP_TRY(usp_expander_create(allocator, USP_COMPRESSION_XZ, &expander, err));
    usp_status status = expand_growing(allocator, expander, input, output, size, err);
    usp_expander_destroy(expander);
    return status;
}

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

bool usp_decompress_start(const usp_allocator *allocator, usp_compression compression,
                          usp_bytes input, uint8_t *output, size_t size) {
    if (compression == USP_COMPRESSION_ZLIB)
        return start_zlib(input, output, size);
    usp_expander *expander = NULL;
    size_t produced = 0;
    if (usp_expander_create(allocator, compression, &expander, NULL) != USP_OK)
        return false;
    usp_status status = usp_expander_read(expander, &input, output, size, &produced, NULL);
    usp_expander_destroy(expander);
    return status == USP_OK && produced == size;
}
