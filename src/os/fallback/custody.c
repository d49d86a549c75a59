#include "os/custody.h"

usp_custody usp_file_custody(usp_file file) {
    (void)file;
    return (usp_custody){0};
}

bool usp_folder_is_private(const char *path) {
    (void)path;
    return false;
}

bool usp_folder_is_own_or_common(const char *path) {
    (void)path;
    return false;
}

uint64_t usp_folder_room(const char *path) {
    (void)path;
    return 0;
}
