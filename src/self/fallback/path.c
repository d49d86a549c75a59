#include "self/host.h"

bool usp_own_absolute_path(const char *path, char absolute[USP_PATH_SIZE]) {
    return path[0] == '/' && usp_format(absolute, USP_PATH_SIZE, "%s", path);
}
