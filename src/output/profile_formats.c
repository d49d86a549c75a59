#include "output/profile_formats.h"

#include "os/output_file.h"

usp_profile_writer *usp_profile_writer_for(const char *path) {
    return usp_ends_with(path, ".folded") ? usp_write_folded : NULL;
}

usp_status usp_write_profile_file(const char *path, usp_profile_writer *write,
                                  const usp_profile *profile, usp_error *err) {
    usp_output_file file;
    USP_TRY(usp_output_file_open(&file, path, err));
    usp_status status = write(file.stream, profile, err);
    if (status == USP_OK)
        return usp_output_file_commit(&file, err);
    usp_output_file_discard(&file);
    return status;
}
