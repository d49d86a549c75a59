#include "os/custody.h"

#include "os/posix/file.h"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool is_private(const struct stat *status) {
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

usp_custody usp_file_custody(usp_file file) {
    struct stat status;
    if (fstat((int)file.handle, &status) != 0)
        return (usp_custody){0};
    return (usp_custody){usp_host_change_time(&status), is_private(&status)};
}

bool usp_folder_is_private(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && is_private(&status);
}

bool usp_folder_is_own_or_common(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

uint64_t usp_folder_room(const char *path) {
    struct statvfs system;
    struct rlimit file_size;
    if (statvfs(path, &system) != 0 || getrlimit(RLIMIT_FSIZE, &file_size) != 0)
        return 0;
    return usp_min((uint64_t)system.f_bavail * system.f_frsize, file_size.rlim_cur);
}
