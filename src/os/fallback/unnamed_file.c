#include "os/unnamed_file.h"

#include <errno.h>

int usp_unnamed_file_create(const char *folder) {
    (void)folder;
    return -1;
}

bool usp_unnamed_file_link(int descriptor, const char *path) {
    (void)descriptor, (void)path;
    errno = ENOSYS;
    return false;
}
