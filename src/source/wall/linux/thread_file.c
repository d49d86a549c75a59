#include "source/wall/linux/thread_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { RESERVED_DESCRIPTORS = 128, PROC_PATH_SIZE = 64 };

size_t usp_spare_descriptor_count(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < RESERVED_DESCRIPTORS)
        return 0;
    return (size_t)usp_min(limit.rlim_cur - RESERVED_DESCRIPTORS, INT32_MAX);
}

static int open_file(const usp_thread_file *file) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/task/%u/%s", file->thread.pid, file->thread.tid,
               file->name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool usp_thread_file_init(usp_thread_file *file, usp_thread_key thread, const char *name,
                          size_t *spare_count) {
    *file = (usp_thread_file){thread, name, -1};
    int descriptor = open_file(file);
    if (descriptor < 0)
        return false;
    if (*spare_count == 0) {
        close(descriptor);
    } else {
        file->descriptor = descriptor;
        --*spare_count;
    }
    return true;
}

void usp_thread_file_deinit(usp_thread_file *file, size_t *spare_count) {
    if (file->descriptor < 0)
        return;
    close(file->descriptor);
    file->descriptor = -1;
    ++*spare_count;
}

bool usp_thread_file_read(const usp_thread_file *file, usp_thread_line *line) {
    int descriptor = file->descriptor >= 0 ? file->descriptor : open_file(file);
    ssize_t size = descriptor < 0 ? -1 : pread(descriptor, line->text, sizeof line->text, 0);
    int failure = errno == ENOENT ? ESRCH : errno;
    if (descriptor >= 0 && descriptor != file->descriptor)
        close(descriptor);
    line->size = size > 0 ? (size_t)size : 0;
    errno = failure;
    return size > 0;
}
