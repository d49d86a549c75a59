#include "os/posix/file.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* FS_IOC_GETVERSION, without the kernel's headers, which musl toolchains lack. The C libraries
 * disagree on the type of a request, so it goes to the kernel directly. */
#define GET_INODE_GENERATION _IOR('v', 1, long)

usp_file_stamp usp_host_stamp(const struct stat *status) {
    uint64_t nanoseconds =
        (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
    return (usp_file_stamp){
        .device = (uint64_t)major(status->st_dev) << 32 | minor(status->st_dev),
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_ns = (int64_t)nanoseconds,
    };
}

bool usp_file_generation(usp_file file, uint32_t *generation) {
    long value = 0;
    if (syscall(SYS_ioctl, file.handle, GET_INODE_GENERATION, &value) != 0)
        return false;
    *generation = (uint32_t)value;
    return true;
}

int64_t usp_host_change_time(const struct stat *status) {
    return (int64_t)((uint64_t)status->st_ctim.tv_sec * 1000000000 +
                     (uint64_t)status->st_ctim.tv_nsec);
}
