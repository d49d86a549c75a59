#include "self/linux/reading.h"

#include "self/linux/calls.h"

#include <errno.h>
#include <fcntl.h>

enum {
    /* The fields of a linux_dirent64. */
    ENTRY_SIZE_AT = 16,
    ENTRY_NAME_AT = 19,
};

static bool read_more(usp_own_lines *r) {
    long count = -EINTR;
    while (count == -EINTR)
        count = USP_CALL(SYS_read, r->descriptor, (long)(r->buffer + r->end),
                         (long)(sizeof r->buffer - r->end));
    r->end += count > 0 ? (size_t)count : 0;
    return count > 0;
}

bool usp_own_lines_open(usp_own_lines *reader, const char *path) {
    reader->start = reader->end = 0;
    reader->descriptor = usp_call_open(path, O_RDONLY);
    if (reader->descriptor < 0)
        return false;
    if (read_more(reader))
        return true;
    usp_own_lines_close(reader);
    return false;
}

bool usp_own_lines_next(usp_own_lines *reader, usp_bytes *line) {
    for (bool is_too_long = false;;) {
        const uint8_t *start = reader->buffer + reader->start;
        size_t size = reader->end - reader->start;
        const uint8_t *newline = memchr(start, '\n', size);
        if (newline) {
            *line = (usp_bytes){start, (size_t)(newline - start)};
            reader->start += line->size + 1;
            if (!is_too_long)
                return true;
            is_too_long = false;
            continue;
        }
        is_too_long |= size == sizeof reader->buffer;
        reader->start = 0;
        reader->end = is_too_long ? 0 : size;
        memmove(reader->buffer, start, reader->end);
        if (!read_more(reader))
            return false;
    }
}

void usp_own_lines_close(usp_own_lines *reader) {
    usp_call_close(reader->descriptor);
}

void usp_own_list_folder(const char *path, void (*visit)(void *visitor, const char *name),
                         void *visitor) {
    long folder = usp_call_open(path, O_RDONLY | O_DIRECTORY);
    if (folder < 0)
        return;
    _Alignas(8) uint8_t entries[USP_PATH_SIZE] = {0};
    for (long size; (size = USP_CALL(SYS_getdents64, folder, (long)entries, sizeof entries)) > 0;)
        for (long at = 0; at < size; at += usp_load_le16(entries + at + ENTRY_SIZE_AT))
            visit(visitor, (const char *)entries + at + ENTRY_NAME_AT);
    usp_call_close(folder);
}
