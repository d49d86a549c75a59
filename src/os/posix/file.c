#include "os/file.h"

#include "base/text.h"
#include "os/posix/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static usp_file_kind kind_of(const struct stat *status) {
    if (S_ISREG(status->st_mode))
        return USP_FILE_REGULAR;
    return S_ISDIR(status->st_mode) ? USP_FILE_FOLDER : USP_FILE_STREAM;
}

usp_file_kind usp_path_kind(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? kind_of(&status) : USP_FILE_ABSENT;
}

bool usp_path_stamp(const char *path, usp_file_stamp *stamp) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *stamp = usp_host_stamp(&status);
    return true;
}

bool usp_path_is_absolute(const char *path) {
    return path[0] == '/';
}

bool usp_path_resolve(const char *path, char *resolved, size_t size) {
    char real[PATH_MAX];
    return realpath(path, real) && usp_format(resolved, size, "%s", real);
}

static usp_status adopt(int descriptor, usp_file *file, usp_error *err) {
    file->handle = descriptor;
    if (descriptor >= 0)
        return USP_OK;
    if (errno == ENOENT || errno == ENOTDIR)
        return usp_fail(err, USP_E_MISSING, "no such file");
    return usp_fail_system(err, errno, "cannot be opened");
}

usp_status usp_file_open(const char *path, usp_file *file, usp_error *err) {
    USP_TRY(adopt(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), file, err));
    if (usp_file_describe(*file, &(usp_file_stamp){0}) != USP_FILE_FOLDER)
        return USP_OK;
    usp_file_close(*file);
    return usp_fail(err, USP_E_UNSUPPORTED, "is a folder, not a file");
}

usp_status usp_file_open_regular(const char *path, usp_file *file, usp_error *err) {
    /* Merely opening a device can have effects, so look first. */
    usp_file_kind kind = usp_path_kind(path);
    if (kind == USP_FILE_FOLDER || kind == USP_FILE_STREAM)
        return usp_fail(err, USP_E_UNSUPPORTED, "is not a regular file");
    return adopt(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK), file, err);
}

usp_status usp_file_open_standard_input(usp_file *file, usp_error *err) {
    return adopt(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), file, err);
}

/* Scratch files can be large, and many systems keep /tmp in memory. */
static const char *scratch_folder(void) {
    const char *chosen = getenv("TMPDIR");
    if (chosen && chosen[0])
        return chosen;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

usp_status usp_file_create_scratch(usp_file *file, usp_error *err) {
    char path[USP_PATH_SIZE];
    usp_format(path, sizeof path, "%s/unspool-XXXXXX", scratch_folder());
    file->handle = mkostemp(path, O_CLOEXEC);
    if (file->handle < 0)
        return usp_fail_system(err, errno, "a temporary file cannot be created; set TMPDIR");
    unlink(path);
    return USP_OK;
}

void usp_file_close(usp_file file) {
    close((int)file.handle);
}

usp_file_kind usp_file_describe(usp_file file, usp_file_stamp *stamp) {
    struct stat status;
    *stamp = (usp_file_stamp){0};
    if (fstat((int)file.handle, &status) != 0)
        return USP_FILE_ABSENT;
    *stamp = usp_host_stamp(&status);
    return kind_of(&status);
}

usp_status usp_file_read(usp_file file, void *buffer, size_t capacity, size_t *count,
                         usp_error *err) {
    ssize_t result = 0;
    do
        result = read((int)file.handle, buffer, capacity);
    while (result < 0 && errno == EINTR);
    *count = result < 0 ? 0 : (size_t)result;
    return result < 0 ? usp_fail_system(err, errno, "cannot be read") : USP_OK;
}

bool usp_file_seek(usp_file file, uint64_t offset) {
    return lseek((int)file.handle, (off_t)offset, SEEK_SET) >= 0;
}

usp_status usp_file_write(usp_file file, usp_bytes bytes, usp_error *err) {
    while (bytes.size > 0) {
        ssize_t written = write((int)file.handle, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR)
            return usp_fail_system(err, errno, "a file cannot be written");
        bytes = usp_bytes_clip(bytes, written < 0 ? 0 : (uint64_t)written, UINT64_MAX);
    }
    return USP_OK;
}

bool usp_file_map(usp_file file, uint64_t size, usp_bytes *mapping) {
    if (size == 0 || size > PTRDIFF_MAX)
        return false;
    void *data = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, (int)file.handle, 0);
    if (data == MAP_FAILED)
        return false;
    *mapping = (usp_bytes){data, (size_t)size};
    return true;
}

void usp_file_unmap(usp_bytes mapping) {
    munmap((void *)mapping.data, mapping.size);
}

void usp_file_drop_pages(usp_bytes part) {
    if (part.size == 0)
        return;
    size_t into_page = (uintptr_t)part.data % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(part.data - into_page), part.size + into_page, MADV_DONTNEED);
}

bool usp_folder_list(const char *path, bool (*visit)(void *context, const char *name),
                     void *context) {
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        bool is_dots = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
        if (!is_dots && !visit(context, entry->d_name))
            break;
    }
    closedir(folder);
    return true;
}
