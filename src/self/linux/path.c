#include "self/host.h"

#include <unistd.h>

bool usp_own_absolute_path(const char *path, char absolute[USP_PATH_SIZE]) {
    absolute[0] = '\0';
    if (path[0] != '/' && !getcwd(absolute, USP_PATH_SIZE))
        return false;
    size_t size = strlen(absolute);
    return usp_format(absolute + size, USP_PATH_SIZE - size, "%s%s", size > 1 ? "/" : "", path);
}
