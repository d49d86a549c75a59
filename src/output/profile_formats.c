#include "output/profile_formats.h"

#include "base/gzip.h"
#include "os/output_file.h"

#include <errno.h>

const usp_profile_format *usp_profile_format_of(const char *path) {
    static const usp_profile_format formats[] = {
        {".html", usp_write_flame_graph, USP_DETAIL_LINES, false},
        {".folded", usp_write_folded, USP_DETAIL_NAMES, false},
        {".pb.gz", usp_write_pprof, USP_DETAIL_LINES, true},
        {".json", usp_write_firefox, USP_DETAIL_TIMELINE, false},
        {".json.gz", usp_write_firefox, USP_DETAIL_TIMELINE, true},
    };
    for (size_t i = 0; i < USP_COUNT_OF(formats); i++)
        if (usp_ends_with(path, formats[i].extension))
            return &formats[i];
    return NULL;
}

static usp_status fail_temporary_file(usp_error *err) {
    return usp_fail_system(err, errno, "a temporary file cannot be used");
}

static usp_status compress_stream(const usp_allocator *allocator, FILE *plain, FILE *out,
                                  usp_error *err) {
    long size = ftell(plain);
    if (size < 0 || fflush(plain) != 0 || ferror(plain) || fseek(plain, 0, SEEK_SET) != 0)
        return fail_temporary_file(err);
    uint8_t *contents = usp_resize(allocator, NULL, (size_t)size, 1);
    if (!contents)
        return usp_fail_memory(err);
    uint8_t *compressed = NULL;
    size_t compressed_size = 0;
    usp_status status = fread(contents, 1, (size_t)size, plain) == (size_t)size
                            ? usp_gzip(allocator, (usp_bytes){contents, (size_t)size}, &compressed,
                                       &compressed_size, err)
                            : fail_temporary_file(err);
    if (status == USP_OK)
        fwrite(compressed, 1, compressed_size, out);
    usp_free(allocator, compressed);
    usp_free(allocator, contents);
    return status;
}

usp_status usp_write_profile(FILE *out, const usp_profile_format *format,
                             const usp_profile *profile, usp_error *err) {
    if (!format->is_compressed)
        return format->write(out, profile, err);
    FILE *plain = tmpfile();
    if (!plain)
        return fail_temporary_file(err);
    usp_status status = format->write(plain, profile, err);
    if (status == USP_OK)
        status = compress_stream(profile->tree.allocator, plain, out, err);
    fclose(plain);
    return status;
}

usp_status usp_write_profile_file(const char *path, const usp_profile *profile, usp_error *err) {
    usp_output_file file;
    USP_TRY(usp_output_file_open(&file, path, err));
    usp_status status = usp_write_profile(file.stream, usp_profile_format_of(path), profile, err);
    if (status == USP_OK)
        return usp_output_file_commit(&file, err);
    usp_output_file_discard(&file);
    usp_error_add_subject(err, "%s", path);
    return status;
}
