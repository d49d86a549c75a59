#include "base/gzip.h"

#if USP_HAVE_LIBDEFLATE
#include <libdeflate.h>

enum { LEVEL = 4 }; /* higher ones take far longer for a few percent */

usp_status usp_gzip(const usp_allocator *allocator, usp_bytes input, uint8_t **output, size_t *size,
                    usp_error *err) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    size_t bound = libdeflate_gzip_compress_bound(NULL, input.size);
    *output = compressor ? usp_resize(allocator, NULL, bound, 1) : NULL;
    *size =
        *output ? libdeflate_gzip_compress(compressor, input.data, input.size, *output, bound) : 0;
    libdeflate_free_compressor(compressor);
    return *size ? USP_OK : usp_fail_memory(err);
}

/* The sizes that a gzip file states cannot be trusted, so the block doubles until a member fits. */
static usp_status expand_members(const usp_allocator *allocator,
                                 struct libdeflate_decompressor *decompressor, usp_bytes input,
                                 size_t limit, uint8_t **output, size_t *size, usp_error *err) {
    enum { USUAL_RATIO = 8 };
    size_t capacity = 0;
    for (bool is_full = true; usp_is_gzip(input);) {
        if (is_full && capacity == limit)
            return usp_fail(err, USP_E_LIMIT, "expands too far");
        if (is_full) {
            capacity = (size_t)usp_min(
                usp_max((uint64_t)capacity * 2, (uint64_t)input.size * USUAL_RATIO), limit);
            uint8_t *grown = usp_resize(allocator, *output, capacity, 1);
            if (!grown)
                return usp_fail_memory(err);
            *output = grown;
        }
        size_t used = 0;
        size_t produced = 0;
        enum libdeflate_result result =
            libdeflate_gzip_decompress_ex(decompressor, input.data, input.size, *output + *size,
                                          capacity - *size, &used, &produced);
        is_full = result == LIBDEFLATE_INSUFFICIENT_SPACE;
        if (result == LIBDEFLATE_SUCCESS) {
            *size += produced;
            input = usp_bytes_clip(input, used, UINT64_MAX);
        } else if (!is_full) {
            return usp_fail(err, USP_E_MALFORMED, "its gzip data is damaged or cut short");
        }
    }
    return USP_OK;
}

usp_status usp_gunzip(const usp_allocator *allocator, usp_bytes input, size_t limit,
                      uint8_t **output, size_t *size, usp_error *err) {
    *output = NULL;
    *size = 0;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    usp_status status =
        decompressor ? expand_members(allocator, decompressor, input, limit, output, size, err)
                     : usp_fail_memory(err);
    libdeflate_free_decompressor(decompressor);
    return status;
}
#else
usp_status usp_gunzip(const usp_allocator *allocator, usp_bytes input, size_t limit,
                      uint8_t **output, size_t *size, usp_error *err) {
    (void)allocator, (void)input, (void)limit;
    *output = NULL;
    *size = 0;
    return usp_fail(err, USP_E_UNSUPPORTED, "gzip input needs a build with libdeflate");
}

usp_status usp_gzip(const usp_allocator *allocator, usp_bytes input, uint8_t **output, size_t *size,
                    usp_error *err) {
    (void)allocator, (void)input;
    *output = NULL;
    *size = 0;
    return usp_fail(err, USP_E_UNSUPPORTED, "gzip output needs a build with libdeflate");
}
#endif
