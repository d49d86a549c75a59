#include "format/minidump/output.h"

#include "base/text.h"
#include "machine/memory.h"

enum { ALIGNMENT = 4, MAX_CHARACTER_SIZE = 4 };

void usp_minidump_output_fill(usp_minidump_output *out, uint64_t offset, usp_bytes bytes) {
    if (!out->has_failed && bytes.size && !out->write(out->context, offset, bytes))
        out->has_failed = true;
}

void usp_minidump_output_flush(usp_minidump_output *out) {
    usp_minidump_output_fill(out, out->size - out->buffered,
                             (usp_bytes){out->buffer, out->buffered});
    out->buffered = 0;
}

static bool grow(usp_minidump_output *out, uint64_t size) {
    if (size > UINT32_MAX - out->size)
        out->has_failed = true;
    if (!out->has_failed)
        out->size += (uint32_t)size;
    return !out->has_failed;
}

void usp_minidump_output_append(usp_minidump_output *out, usp_bytes bytes) {
    if (bytes.size > sizeof out->buffer - out->buffered)
        usp_minidump_output_flush(out);
    if (bytes.size == 0 || !grow(out, bytes.size))
        return;
    if (bytes.size > sizeof out->buffer) {
        usp_minidump_output_fill(out, out->size - bytes.size, bytes);
    } else {
        memcpy(out->buffer + out->buffered, bytes.data, bytes.size);
        out->buffered += bytes.size;
    }
}

static void append_uint(usp_minidump_output *out, size_t size, uint64_t value) {
    uint8_t bytes[sizeof value];
    usp_store_le(bytes, size, value);
    usp_minidump_output_append(out, (usp_bytes){bytes, size});
}

uint32_t usp_minidump_output_align(usp_minidump_output *out) {
    append_uint(out, (ALIGNMENT - out->size % ALIGNMENT) % ALIGNMENT, 0);
    return out->size;
}

usp_minidump_location usp_minidump_output_add(usp_minidump_output *out, usp_bytes bytes) {
    if (bytes.size == 0)
        return (usp_minidump_location){0};
    uint32_t offset = usp_minidump_output_align(out);
    usp_minidump_output_append(out, bytes);
    return (usp_minidump_location){out->size - offset, offset};
}

uint32_t usp_minidump_output_reserve(usp_minidump_output *out, uint64_t size) {
    uint32_t offset = usp_minidump_output_align(out);
    usp_minidump_output_flush(out);
    grow(out, size);
    return offset;
}

/* Takes the first character off `text`, and returns its UTF-8. */
static usp_bytes take_character(usp_bytes *text, uint32_t *code_point) {
    usp_bytes character = {text->data, usp_utf8_decode(*text, code_point)};
    *text = usp_bytes_clip(*text, usp_max(character.size, 1), UINT64_MAX);
    if (character.size)
        return character;
    *code_point = 0xfffd;
    return usp_bytes_of_string("\xef\xbf\xbd");
}

/* Takes the first character off `text`, and returns the size of its encoding. */
typedef size_t encode_fn(usp_bytes *text, uint8_t encoded[MAX_CHARACTER_SIZE]);

static size_t encode_utf8(usp_bytes *text, uint8_t encoded[MAX_CHARACTER_SIZE]) {
    usp_bytes character = take_character(text, &(uint32_t){0});
    memcpy(encoded, character.data, character.size);
    return character.size;
}

static size_t encode_utf16(usp_bytes *text, uint8_t encoded[MAX_CHARACTER_SIZE]) {
    enum { HIGH = 0xd800, LOW = 0xdc00, PAYLOAD = 0x3ff, FIRST_PAIR = 0x10000 };
    uint32_t point = 0;
    take_character(text, &point);
    if (point < FIRST_PAIR) {
        usp_store_le(encoded, 2, point);
        return 2;
    }
    usp_store_le(encoded, 2, HIGH | (point - FIRST_PAIR) >> 10);
    usp_store_le(encoded + 2, 2, LOW | (point & PAYLOAD));
    return 4;
}

static uint32_t add_string(usp_minidump_output *out, usp_bytes text, encode_fn *encode,
                           size_t terminator_size) {
    uint8_t encoded[MAX_CHARACTER_SIZE];
    uint64_t size = 0;
    for (usp_bytes rest = text; rest.size;)
        size += encode(&rest, encoded);
    uint32_t offset = usp_minidump_output_align(out);
    append_uint(out, sizeof(uint32_t), size);
    while (text.size)
        usp_minidump_output_append(out, (usp_bytes){encoded, encode(&text, encoded)});
    append_uint(out, terminator_size, 0);
    return offset;
}

uint32_t usp_minidump_output_add_utf16(usp_minidump_output *out, usp_bytes text) {
    return add_string(out, text, encode_utf16, 2);
}

uint32_t usp_minidump_output_add_utf8(usp_minidump_output *out, usp_bytes text) {
    return add_string(out, text, encode_utf8, 1);
}

static uint64_t rest_of_page(uint64_t address) {
    return USP_SMALLEST_PAGE - address % USP_SMALLEST_PAGE;
}

/* Appends as much of a range as fills the buffer, or else its part of one page. Returns the size,
 * which is 0 if the page cannot be read. */
static size_t append_some(usp_minidump_output *out, const usp_memory *memory, uint64_t address,
                          uint64_t size) {
    if (sizeof out->buffer - out->buffered < USP_SMALLEST_PAGE)
        usp_minidump_output_flush(out);
    uint8_t *room = out->buffer + out->buffered;
    size_t part = (size_t)usp_min(size, sizeof out->buffer - out->buffered);
    if (!usp_memory_read(memory, address, room, part)) {
        part = (size_t)usp_min(size, rest_of_page(address));
        if (!usp_memory_read(memory, address, room, part))
            return 0;
    }
    if (grow(out, part))
        out->buffered += part;
    return part;
}

usp_minidump_location usp_minidump_output_add_memory(usp_minidump_output *out,
                                                     const usp_memory *memory, uint64_t *address,
                                                     uint64_t size) {
    uint64_t end = *address + usp_min(size, UINT64_MAX - *address);
    uint32_t offset = usp_minidump_output_align(out);
    for (uint64_t next = *address; next < end && !out->has_failed;) {
        size_t part = append_some(out, memory, next, end - next);
        if (part)
            next += part;
        else if (out->size == offset)
            *address = next += usp_min(rest_of_page(next), end - next);
        else
            break;
    }
    return (usp_minidump_location){out->size - offset, out->size > offset ? offset : 0};
}
