#include "source/process/maps.h"

/* Two hexadecimal numbers with a separator between them. */
static bool parse_pair(usp_bytes word, char separator, uint64_t *first, uint64_t *second) {
    usp_bytes before = usp_take_until(&word, separator);
    return usp_parse_hex(before, first) && usp_parse_hex(word, second);
}

static bool parse_line(usp_bytes line, usp_process_mapping *mapping) {
    *mapping = (usp_process_mapping){0};
    usp_bytes range = usp_take_word(&line);
    usp_bytes permissions = usp_take_word(&line);
    uint64_t end = 0;
    uint64_t major = 0;
    uint64_t minor = 0;
    if (!parse_pair(range, '-', &mapping->start, &end) || end <= mapping->start ||
        permissions.size < 3 || !usp_parse_hex(usp_take_word(&line), &mapping->file_offset) ||
        !parse_pair(usp_take_word(&line), ':', &major, &minor) ||
        !usp_parse_decimal(usp_take_word(&line), &mapping->origin.inode))
        return false;
    mapping->size = end - mapping->start;
    mapping->is_readable = permissions.data[0] == 'r';
    mapping->is_writable = permissions.data[1] == 'w';
    mapping->is_executable = permissions.data[2] == 'x';
    mapping->origin.device = major << 32 | minor;
    mapping->path = line;
    return true;
}

bool usp_maps_next(usp_bytes *text, usp_process_mapping *mapping) {
    for (usp_bytes line; usp_take_line(text, &line);)
        if (parse_line(line, mapping))
            return true;
    return false;
}

void usp_mapping_path(usp_bytes shown, char path[USP_PATH_SIZE]) {
    static const char deleted[] = " (deleted)";
    size_t size = (size_t)usp_min(shown.size, USP_PATH_SIZE - 1);
    if (size)
        memcpy(path, shown.data, size);
    path[size] = '\0';
    if (usp_ends_with(path, deleted))
        path[strlen(path) - strlen(deleted)] = '\0';
}
