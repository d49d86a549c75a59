#include "os/unnamed_file.h"

#include <errno.h>

int usp_unnamed_file_create(const char *folder, bool is_private) {
    (void)folder, (void)is_private;
    return -1;
}

bool usp_unnamed_file_link(int descriptor, const char *path) {
    (void)descriptor, (void)path;
    errno = ENOSYS;
    return false;
}
