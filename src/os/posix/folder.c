#include "os/folder.h"

#include "os/file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

usp_status usp_folder_create_above(const char *path, usp_folder_access access, usp_error *err) {
    mode_t mode = S_IRWXU | (access == USP_FOLDER_SHARED ? S_IRWXG | S_IRWXO : 0);
    char folder[USP_PATH_SIZE];
    int failure = usp_format(folder, sizeof folder, "%s", path) ? 0 : ENAMETOOLONG;
    for (char *end = folder; !failure && *end && (end = strchr(end + 1, '/'));) {
        *end = '\0';
        if (usp_path_kind(folder) != USP_FILE_FOLDER && mkdir(folder, mode) && errno != EEXIST)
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

/* The XDG Base Directory Specification has relative paths ignored. */
bool usp_user_cache_folder(char folder[USP_PATH_SIZE]) {
    const char *chosen = getenv("XDG_CACHE_HOME");
    if (chosen && chosen[0] == '/')
        return usp_format(folder, USP_PATH_SIZE, "%s", chosen);
    const char *home = getenv("HOME");
    return home && home[0] == '/' && usp_format(folder, USP_PATH_SIZE, "%s/.cache", home);
}
