#include "os/windows/wide.h"

#include <errno.h>
#include <wchar.h>

enum {
    PREFIX_LENGTH = 4,
    LONGEST_PLAIN_PATH = MAX_PATH - 13, /* a folder must leave room for a short name */
};

static const wchar_t long_prefix[] = L"\\\\?\\";

bool usp_widen_path(const char *path, wchar_t wide[USP_PATH_SIZE]) {
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, USP_PATH_SIZE);
    if (length <= LONGEST_PLAIN_PATH)
        return length > 0;
    wchar_t full[USP_PATH_SIZE - PREFIX_LENGTH];
    DWORD full_length = GetFullPathNameW(wide, USP_COUNT_OF(full), full, NULL);
    if (full_length < USP_COUNT_OF(full) && full_length > 2 && full[1] == L':') {
        wmemcpy(wide, long_prefix, PREFIX_LENGTH);
        wmemcpy(wide + PREFIX_LENGTH, full, full_length + 1);
    }
    return true;
}

bool usp_narrow(const wchar_t *wide, char *text, size_t size) {
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL) > 0;
}

bool usp_narrow_path(const wchar_t *wide, char *path, size_t size) {
    bool has_prefix = wcsncmp(wide, long_prefix, PREFIX_LENGTH) == 0 && wide[PREFIX_LENGTH] &&
                      wide[PREFIX_LENGTH + 1] == L':';
    return usp_narrow(wide + (has_prefix ? PREFIX_LENGTH : 0), path, size);
}

int usp_last_errno(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_NO_UNICODE_TRANSLATION:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_WRITE_PROTECT:
        return EACCES;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER:
        return ENAMETOOLONG;
    default:
        return EIO;
    }
}
