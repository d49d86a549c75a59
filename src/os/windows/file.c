#include "os/file.h"

#include "os/windows/wide.h"

#include <ctype.h>
#include <errno.h>

enum {
    SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
    LARGEST_TRANSFER = 1 << 30,
    NS_PER_TICK = 100,
};

static const uint64_t ticks_before_1970 = 116444736000000000;

static HANDLE handle_of(usp_file file) {
    return (HANDLE)file.handle;
}

/* Opens folders too. */
static HANDLE open_existing(const char *path, DWORD access) {
    wchar_t wide[USP_PATH_SIZE];
    if (!usp_widen_path(path, wide))
        return INVALID_HANDLE_VALUE;
    return CreateFileW(wide, access, SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS,
                       NULL);
}

static usp_file_kind describe_path(const char *path, usp_file_stamp *stamp) {
    /* To open a pipe is to connect to it. */
    if (usp_starts_with(path, "\\\\.\\") || usp_starts_with(path, "//./")) {
        *stamp = (usp_file_stamp){0};
        return USP_FILE_STREAM;
    }
    HANDLE handle = open_existing(path, FILE_READ_ATTRIBUTES);
    if (handle == INVALID_HANDLE_VALUE)
        return USP_FILE_ABSENT;
    usp_file_kind kind = usp_file_describe((usp_file){(intptr_t)handle}, stamp);
    CloseHandle(handle);
    return kind;
}

usp_file_kind usp_path_kind(const char *path) {
    return describe_path(path, &(usp_file_stamp){0});
}

bool usp_path_stamp(const char *path, usp_file_stamp *stamp) {
    return describe_path(path, stamp) != USP_FILE_ABSENT;
}

static bool is_separator(char character) {
    return character == '/' || character == '\\';
}

/* A network share's path does not count: an input must not make us contact a server. */
bool usp_path_is_absolute(const char *path) {
    if (isalpha((unsigned char)path[0]) && path[1] == ':')
        return is_separator(path[2]);
    return path[0] == '/' && !is_separator(path[1]);
}

bool usp_path_resolve(const char *path, char *resolved, size_t size) {
    HANDLE handle = open_existing(path, FILE_READ_ATTRIBUTES);
    if (handle == INVALID_HANDLE_VALUE)
        return false;
    wchar_t wide[USP_PATH_SIZE];
    DWORD length = GetFinalPathNameByHandleW(handle, wide, USP_PATH_SIZE, 0);
    CloseHandle(handle);
    if (length == 0 || length >= USP_PATH_SIZE || !usp_narrow_path(wide, resolved, size))
        return false;
    for (char *at = resolved; (at = strchr(at, '\\'));)
        *at = '/';
    return true;
}

static usp_status adopt(HANDLE handle, usp_file *file, usp_error *err) {
    file->handle = (intptr_t)handle;
    if (handle != INVALID_HANDLE_VALUE)
        return USP_OK;
    int failure = usp_last_errno();
    return failure == ENOENT ? usp_fail(err, USP_E_MISSING, "no such file")
                             : usp_fail_system(err, failure, "cannot be opened");
}

usp_status usp_file_open(const char *path, usp_file *file, usp_error *err) {
    if (usp_path_kind(path) == USP_FILE_FOLDER)
        return usp_fail(err, USP_E_UNSUPPORTED, "is a folder, not a file");
    return adopt(open_existing(path, GENERIC_READ), file, err);
}

usp_status usp_file_open_regular(const char *path, usp_file *file, usp_error *err) {
    usp_file_kind kind = usp_path_kind(path);
    if (kind == USP_FILE_FOLDER || kind == USP_FILE_STREAM)
        return usp_fail(err, USP_E_UNSUPPORTED, "is not a regular file");
    return adopt(open_existing(path, GENERIC_READ), file, err);
}

usp_status usp_file_open_standard_input(usp_file *file, usp_error *err) {
    HANDLE process = GetCurrentProcess();
    HANDLE copy = NULL;
    bool is_copied = DuplicateHandle(process, GetStdHandle(STD_INPUT_HANDLE), process, &copy, 0,
                                     FALSE, DUPLICATE_SAME_ACCESS);
    return adopt(is_copied ? copy : INVALID_HANDLE_VALUE, file, err);
}

usp_status usp_file_create_scratch(usp_file *file, usp_error *err) {
    wchar_t folder[MAX_PATH + 1];
    wchar_t path[MAX_PATH + 1];
    HANDLE handle = INVALID_HANDLE_VALUE;
    if (GetTempPathW(MAX_PATH + 1, folder) && GetTempFileNameW(folder, L"usp", 0, path))
        handle = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, SHARE_ALL, NULL, CREATE_ALWAYS,
                             FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL);
    file->handle = (intptr_t)handle;
    if (handle == INVALID_HANDLE_VALUE)
        return usp_fail_system(err, usp_last_errno(),
                               "a temporary file cannot be created; set TMP");
    return USP_OK;
}

void usp_file_close(usp_file file) {
    CloseHandle(handle_of(file));
}

static uint64_t join(DWORD high, DWORD low) {
    return (uint64_t)high << 32 | low;
}

usp_file_kind usp_file_describe(usp_file file, usp_file_stamp *stamp) {
    *stamp = (usp_file_stamp){0};
    BY_HANDLE_FILE_INFORMATION info;
    if (GetFileType(handle_of(file)) != FILE_TYPE_DISK)
        return USP_FILE_STREAM;
    if (!GetFileInformationByHandle(handle_of(file), &info))
        return USP_FILE_ABSENT;
    uint64_t ticks = join(info.ftLastWriteTime.dwHighDateTime, info.ftLastWriteTime.dwLowDateTime);
    *stamp = (usp_file_stamp){
        .device = info.dwVolumeSerialNumber,
        .inode = join(info.nFileIndexHigh, info.nFileIndexLow),
        .size = join(info.nFileSizeHigh, info.nFileSizeLow),
        .modified_ns = (int64_t)((ticks - ticks_before_1970) * NS_PER_TICK),
    };
    return info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? USP_FILE_FOLDER : USP_FILE_REGULAR;
}

bool usp_file_generation(usp_file file, uint32_t *generation) {
    (void)file;
    *generation = 0;
    return false;
}

usp_status usp_file_read(usp_file file, void *buffer, size_t capacity, size_t *count,
                         usp_error *err) {
    DWORD done = 0;
    bool is_read =
        ReadFile(handle_of(file), buffer, (DWORD)usp_min(capacity, LARGEST_TRANSFER), &done, NULL);
    *count = done;
    if (is_read || GetLastError() == ERROR_BROKEN_PIPE) /* which is how a pipe ends */
        return USP_OK;
    return usp_fail_system(err, usp_last_errno(), "cannot be read");
}

bool usp_file_seek(usp_file file, uint64_t offset) {
    LARGE_INTEGER distance = {.QuadPart = (LONGLONG)offset};
    return SetFilePointerEx(handle_of(file), distance, NULL, FILE_BEGIN);
}

usp_status usp_file_write(usp_file file, usp_bytes bytes, usp_error *err) {
    for (DWORD done = 0; bytes.size > 0; bytes = usp_bytes_clip(bytes, done, UINT64_MAX))
        if (!WriteFile(handle_of(file), bytes.data, (DWORD)usp_min(bytes.size, LARGEST_TRANSFER),
                       &done, NULL))
            return usp_fail_system(err, usp_last_errno(), "a file cannot be written");
    return USP_OK;
}

bool usp_file_map(usp_file file, uint64_t size, usp_bytes *mapping) {
    if (size == 0 || size > PTRDIFF_MAX)
        return false;
    HANDLE section = CreateFileMappingW(handle_of(file), NULL, PAGE_READONLY, 0, 0, NULL);
    if (!section)
        return false;
    *mapping = (usp_bytes){MapViewOfFile(section, FILE_MAP_READ, 0, 0, (size_t)size), (size_t)size};
    CloseHandle(section);
    return mapping->data != NULL;
}

void usp_file_unmap(usp_bytes mapping) {
    UnmapViewOfFile(mapping.data);
}

/* Unlocking pages that are not locked takes them out of the working set. */
void usp_file_drop_pages(usp_bytes part) {
    if (part.size)
        VirtualUnlock((void *)part.data, part.size);
}

bool usp_folder_list(const char *path, bool (*visit)(void *context, const char *name),
                     void *context) {
    char text[USP_PATH_SIZE];
    wchar_t pattern[USP_PATH_SIZE];
    WIN32_FIND_DATAW entry;
    if (!usp_format(text, sizeof text, "%s%s*", path, usp_base_name(path)[0] ? "/" : "") ||
        !usp_widen_path(text, pattern))
        return false;
    HANDLE search = FindFirstFileW(pattern, &entry);
    if (search == INVALID_HANDLE_VALUE) {
        errno = usp_last_errno();
        return false;
    }
    for (bool goes_on = true; goes_on; goes_on = goes_on && FindNextFileW(search, &entry))
        if (usp_narrow(entry.cFileName, text, sizeof text) && strcmp(text, ".") != 0 &&
            strcmp(text, "..") != 0)
            goes_on = visit(context, text);
    FindClose(search);
    return true;
}
