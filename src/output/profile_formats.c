#include "output/profile_formats.h"

#include "base/gzip.h"
#include "os/disk_space.h"
#include "os/output_file.h"

#include <errno.h>

const usp_profile_format *usp_profile_format_of(const char *path) {
    static const usp_profile_format formats[] = {
        {".html", USP_DETAIL_TIMES, .present = usp_write_flame_graph,
         .compare = usp_write_flame_graph},
        {".svg", USP_DETAIL_NAMES, .present = usp_write_svg, .compare = usp_write_svg},
        {".folded", USP_DETAIL_NAMES, .write = usp_write_folded,
         .compare = usp_write_folded_comparison},
        {".pb.gz", USP_DETAIL_LINES, .is_compressed = true, .write = usp_write_pprof,
         .compare = usp_write_pprof_comparison},
        {".json", USP_DETAIL_TIMELINE, .write = usp_write_firefox},
        {".json.gz", USP_DETAIL_TIMELINE, .is_compressed = true, .write = usp_write_firefox},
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
    if (status == USP_OK) {
        usp_disk_space_reserve(out, compressed_size);
        fwrite(compressed, 1, compressed_size, out);
    }
    usp_free(allocator, compressed);
    usp_free(allocator, contents);
    return status;
}

static usp_status write_plain(FILE *out, const usp_profile_format *format,
                              const usp_presentation *shown, usp_error *err) {
    if (shown->comparison)
        return format->compare(out, shown, err);
    return format->write ? format->write(out, shown->profile, err)
                         : format->present(out, shown, err);
}

usp_status usp_write_profile(FILE *out, const usp_profile_format *format,
                             const usp_presentation *shown, usp_error *err) {
    if (!format->is_compressed)
        return write_plain(out, format, shown, err);
    FILE *plain = tmpfile();
    if (!plain)
        return fail_temporary_file(err);
    usp_status status = write_plain(plain, format, shown, err);
    if (status == USP_OK)
        status = compress_stream(shown->profile->tree.allocator, plain, out, err);
    fclose(plain);
    return status;
}

usp_status usp_write_profile_file(const char *path, const usp_presentation *shown, usp_error *err) {
    usp_output_file file;
    USP_TRY(usp_output_file_open(&file, path, err));
    const usp_profile_format *format = usp_profile_format_of(path);
    if (format->write && !shown->comparison) /* stdio would only cut such a writer's blocks up */
        setvbuf(file.stream, NULL, _IONBF, 0);
    usp_status status = usp_write_profile(file.stream, format, shown, err);
    if (status == USP_OK)
        return usp_output_file_commit(&file, err);
    usp_output_file_discard(&file);
    usp_error_add_subject(err, "%s", path);
    return status;
}
