#include "self/linux/maps.h"

#include "source/process/maps.h"

#include <unistd.h>

/* A small library may have several segments that all start in its first page. Of those, only the
 * first holds the headers where they belong, but a mapping of the same file may precede it. */
static bool starts_image(const usp_process_mapping *mapping, const usp_process_mapping *previous) {
    bool continues = previous->origin.inode == mapping->origin.inode && mapping->origin.inode &&
                     previous->file_offset == 0 && previous->size == (size_t)getpagesize() &&
                     previous->start + previous->size == mapping->start;
    return mapping->file_offset == 0 && mapping->is_readable && mapping->path.size && !continues;
}

static uintptr_t search(usp_own_lines *r, uintptr_t address, char *path) {
    usp_process_mapping first = {0};
    usp_process_mapping previous = {0};
    usp_process_mapping mapping;
    for (usp_bytes line; usp_own_lines_next(r, &line) && usp_maps_next(&line, &mapping);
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

/* /proc/self/maps is empty once its main thread has ended. It is still tried first, because
 * qemu-user shows its guest's mappings only there. */
bool usp_own_maps_open(usp_own_lines *reader) {
    return usp_own_lines_open(reader, "/proc/self/maps") ||
           usp_own_lines_open(reader, "/proc/thread-self/maps");
}

uintptr_t usp_own_maps_find(uintptr_t address, char path[USP_PATH_SIZE]) {
    usp_own_lines reader;
    if (!usp_own_maps_open(&reader))
        return 0;
    uintptr_t start = search(&reader, address, path);
    usp_own_lines_close(&reader);
    return start;
}
