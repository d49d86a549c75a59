#include "os/folder.h"
#include "os/host.h"
#include "os/windows/wide.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>

static bool note_errno(bool has_succeeded) {
    if (!has_succeeded)
        errno = usp_last_errno();
    return has_succeeded;
}

int usp_host_open_for_writing(const char *path, usp_opening opening) {
    wchar_t wide[USP_PATH_SIZE];
    HANDLE handle = INVALID_HANDLE_VALUE;
    if (usp_widen_path(path, wide))
        handle = CreateFileW(
            wide, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
            opening == USP_OPEN_EXISTING ? OPEN_EXISTING : CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
    if (!note_errno(handle != INVALID_HANDLE_VALUE))
        return -1;
    int descriptor = _open_osfhandle((intptr_t)handle, _O_WRONLY | _O_BINARY);
    if (descriptor < 0)
        CloseHandle(handle);
    return descriptor;
}

/* Assumes so, since Windows tells only on opening whether a device or pipe can be written. */
bool usp_host_may_write(const char *path) {
    (void)path;
    return true;
}

bool usp_host_rename(const char *from, const char *to) {
    wchar_t wide_from[USP_PATH_SIZE];
    wchar_t wide_to[USP_PATH_SIZE];
    return note_errno(usp_widen_path(from, wide_from) && usp_widen_path(to, wide_to) &&
                      MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING));
}

bool usp_host_link(const char *from, const char *to) {
    wchar_t wide_from[USP_PATH_SIZE];
    wchar_t wide_to[USP_PATH_SIZE];
    return note_errno(usp_widen_path(from, wide_from) && usp_widen_path(to, wide_to) &&
                      CreateHardLinkW(wide_to, wide_from, NULL));
}

void usp_host_remove(const char *path) {
    wchar_t wide[USP_PATH_SIZE];
    if (usp_widen_path(path, wide))
        DeleteFileW(wide);
}

/* A folder inherits its permissions, and those under a user's profile are private. */
bool usp_host_create_folder(const char *path, bool is_shared) {
    (void)is_shared;
    wchar_t wide[USP_PATH_SIZE];
    return note_errno(usp_widen_path(path, wide) && CreateDirectoryW(wide, NULL));
}

bool usp_user_cache_folder(char folder[USP_PATH_SIZE]) {
    wchar_t wide[USP_PATH_SIZE];
    DWORD length = GetEnvironmentVariableW(L"LOCALAPPDATA", wide, USP_PATH_SIZE);
    return length > 0 && length < USP_PATH_SIZE && usp_narrow_path(wide, folder, USP_PATH_SIZE);
}
