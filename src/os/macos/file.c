#include "os/posix/file.h"

usp_file_stamp usp_host_stamp(const struct stat *status) {
    return (usp_file_stamp){
        .device = (uint32_t)status->st_dev,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_ns = status->st_mtimespec.tv_sec * 1000000000 + status->st_mtimespec.tv_nsec,
    };
}

bool usp_file_generation(usp_file file, uint32_t *generation) {
    (void)file;
    *generation = 0;
    return false;
}

int64_t usp_host_change_time(const struct stat *status) {
    return (int64_t)((uint64_t)status->st_ctimespec.tv_sec * 1000000000 +
                     (uint64_t)status->st_ctimespec.tv_nsec);
}
