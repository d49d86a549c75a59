#include "output/linux/encoding.h"

#include "base/gzip.h"

static void replace_contents(usp_buffer *buffer, void *block, size_t size) {
    usp_vector_deinit(NULL, buffer);
    *buffer = (usp_buffer){block, size, size};
}

/* The result is copied, since the compressor's block has room for the worst case, and the buffer
 * may be kept for long. */
usp_status usp_compress_buffer(usp_buffer *buffer, usp_error *err) {
    uint8_t *compressed = NULL;
    size_t size = 0;
    usp_status status = usp_gzip(NULL, usp_buffer_bytes(buffer), &compressed, &size, err);
    usp_vector_deinit(NULL, buffer);
    if (status == USP_OK && !usp_vector_append(NULL, buffer, compressed, size))
        status = usp_fail_memory(err);
    usp_free(NULL, compressed);
    return status;
}

usp_status usp_encode_profile(const usp_profile_format *format, const usp_presentation *shown,
                              usp_buffer *encoded, usp_error *err) {
    usp_profile_format plain = *format;
    plain.is_compressed = false;
    char *block = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&block, &size);
    if (!out)
        return usp_fail_memory(err);
    usp_status status = usp_write_profile(out, &plain, shown, err);
    bool has_memory = !ferror(out);
    has_memory &= fclose(out) == 0;
    replace_contents(encoded, block, size);
    USP_TRY(has_memory ? status : usp_fail_memory(err));
    return format->is_compressed ? usp_compress_buffer(encoded, err) : USP_OK;
}

usp_status usp_encode_pprof(const usp_profile *profile, usp_buffer *encoded, usp_error *err) {
    return usp_encode_profile(usp_profile_format_of(".pb.gz"),
                              &(usp_presentation){.profile = profile}, encoded, err);
}
