#include "os/folder.h"

#include "os/file.h"
#include "os/host.h"

#include <errno.h>

usp_status usp_folder_create_above(const char *path, usp_folder_access access, usp_error *err) {
    char folder[USP_PATH_SIZE];
    int failure = usp_format(folder, sizeof folder, "%s", path) ? 0 : ENAMETOOLONG;
    for (char *end = folder; !failure && *end && (end = strchr(end + 1, '/'));) {
        *end = '\0';
        if (usp_path_kind(folder) != USP_FILE_FOLDER &&
            !usp_host_create_folder(folder, access == USP_FOLDER_SHARED) && errno != EEXIST)
            failure = errno;
        else
            *end = '/';
    }
    if (!failure)
        return USP_OK;
    usp_status status = usp_fail_system(err, failure, "the folder cannot be created");
    usp_error_add_subject(err, "%s", folder);
    return status;
}

bool usp_folder_holds(const char *folder, const char *real_path) {
    char real_folder[USP_PATH_SIZE];
    return usp_path_resolve(folder, real_folder, sizeof real_folder) &&
           usp_starts_with(real_path, real_folder) && real_path[strlen(real_folder)] == '/';
}
