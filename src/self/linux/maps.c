#include "self/linux/maps.h"

#include "source/process/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

typedef struct line_reader {
    int descriptor;
    size_t start, end;
    uint8_t buffer[USP_PATH_SIZE];
} line_reader;

/* A line that does not fit ends the reading. */
static bool next_line(line_reader *r, usp_bytes *line) {
    for (;;) {
        const uint8_t *newline = memchr(r->buffer + r->start, '\n', r->end - r->start);
        if (newline) {
            *line = (usp_bytes){r->buffer + r->start, (size_t)(newline - r->buffer) - r->start};
            r->start += line->size + 1;
            return true;
        }
        memmove(r->buffer, r->buffer + r->start, r->end - r->start);
        r->end -= r->start;
        r->start = 0;
        ssize_t count = read(r->descriptor, r->buffer + r->end, sizeof r->buffer - r->end);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        r->end += count < 0 ? 0 : (size_t)count;
    }
}

/* A small library may have several segments that all start in its first page. Of those, only the
 * first holds the headers where they belong, but a mapping of the same file may precede it. */
static bool starts_image(const usp_process_mapping *mapping, const usp_process_mapping *previous) {
    bool continues = previous->origin.inode == mapping->origin.inode && mapping->origin.inode &&
                     previous->file_offset == 0 && previous->size == (size_t)getpagesize() &&
                     previous->start + previous->size == mapping->start;
    return mapping->file_offset == 0 && mapping->is_readable && mapping->path.size && !continues;
}

static uintptr_t search(line_reader *r, uintptr_t address, char *path) {
    usp_process_mapping first = {0};
    usp_process_mapping previous = {0};
    usp_process_mapping mapping;
    for (usp_bytes line; next_line(r, &line) && usp_maps_next(&line, &mapping);
         previous = mapping) {
        if (starts_image(&mapping, &previous))
            first = mapping;
        if (address - mapping.start >= mapping.size)
            continue;
        if (!mapping.path.size || mapping.origin.inode != first.origin.inode)
            return 0;
        if (path) {
            memcpy(path, mapping.path.data, mapping.path.size);
            path[mapping.path.size] = '\0';
        }
        return (uintptr_t)first.start;
    }
    return 0;
}

/* The process's own list is empty once its main thread has ended. It is still tried first, because
 * qemu-user shows its guest's mappings only there. */
static int open_maps(void) {
    int descriptor = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    char first = 0;
    if (descriptor < 0 || pread(descriptor, &first, 1, 0) != 0)
        return descriptor;
    close(descriptor);
    return open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
}

/* A thread could be cancelled in open or read, which no caller of a walk or of malloc expects. */
uintptr_t usp_own_maps_find(uintptr_t address, char path[USP_PATH_SIZE]) {
    int saved_errno = errno;
    int cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    line_reader reader = {.descriptor = open_maps()};
    uintptr_t start = 0;
    if (reader.descriptor >= 0) {
        start = search(&reader, address, path);
        close(reader.descriptor);
    }
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return start;
}
