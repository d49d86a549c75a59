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
#else
usp_status usp_gzip(const usp_allocator *allocator, usp_bytes input, uint8_t **output, size_t *size,
                    usp_error *err) {
    (void)allocator, (void)input;
    *output = NULL;
    *size = 0;
    return usp_fail(err, USP_E_UNSUPPORTED, "gzip output needs a build with libdeflate");
}
#endif
