#include "format/macho/archive.h"

#include "base/text.h"

enum {
    NAME_WIDTH = 16,
    DATE_WIDTH = 12,
    OWNER_AND_MODE_WIDTH = 20,
    LENGTH_WIDTH = 10,
    TRAILER_WIDTH = 2,
};

usp_cursor usp_archive_members(usp_bytes file) {
    static const char magic[] = "!<arch>\n";
    usp_cursor c = usp_cursor_at("archive", file, sizeof magic - 1);
    if (!usp_bytes_start_with(file, magic, sizeof magic - 1))
        usp_cursor_fail(&c, "the signature is absent");
    return c;
}

static uint64_t number_in(usp_bytes field, uint64_t otherwise) {
    uint64_t number = 0;
    return usp_parse_decimal(usp_take_word(&field), &number) ? number : otherwise;
}

static bool is_filler(uint8_t byte) {
    return byte == '\0' || byte == ' ' || byte == '/';
}

bool usp_archive_next(usp_cursor *members, usp_archive_member *member) {
    static const char long_name[] = "#1/"; /* then the length of a name that starts the data */
    usp_bytes name = usp_cursor_bytes(members, NAME_WIDTH);
    member->modified = number_in(usp_cursor_bytes(members, DATE_WIDTH), 0);
    usp_cursor_skip(members, OWNER_AND_MODE_WIDTH);
    uint64_t size = number_in(usp_cursor_bytes(members, LENGTH_WIDTH), UINT64_MAX);
    usp_cursor_skip(members, TRAILER_WIDTH);
    usp_cursor data = usp_cursor_split(members, size);
    usp_cursor_align(members, 2);
    if (usp_bytes_start_with(name, long_name, sizeof long_name - 1)) {
        usp_bytes length = usp_bytes_clip(name, sizeof long_name - 1, NAME_WIDTH);
        name = usp_cursor_bytes(&data, number_in(length, UINT64_MAX));
    }
    while (name.size && is_filler(name.data[name.size - 1]))
        name.size--;
    member->name = name;
    member->bytes = usp_cursor_bytes(&data, usp_cursor_remaining(&data));
    return !data.failure;
}
