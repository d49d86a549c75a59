#include "os/windows/wide.h"
#include "self/host.h"

bool usp_own_absolute_path(const char *path, char absolute[USP_PATH_SIZE]) {
    wchar_t given[USP_PATH_SIZE];
    wchar_t full[USP_PATH_SIZE];
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, given, USP_PATH_SIZE))
        return false;
    DWORD length = GetFullPathNameW(given, USP_PATH_SIZE, full, NULL);
    return length > 0 && length < USP_PATH_SIZE && usp_narrow_path(full, absolute, USP_PATH_SIZE);
}
