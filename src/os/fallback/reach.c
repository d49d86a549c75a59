/* Only Linux has running processes to read, so no reach is ever limited here. */
#include "os/reach.h"

usp_status usp_reach_open(const usp_reach *reach, const char *path, usp_file *file,
                          usp_error *err) {
    (void)reach;
    return usp_file_open_regular(path, file, err);
}

usp_status usp_reach_check(const usp_reach *reach, usp_file file, usp_error *err) {
    (void)reach, (void)file, (void)err;
    return USP_OK;
}
