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
