#include "source/report/lines.h"

#include "base/text.h"
#include "base/utf16.h"
#include "source/report/scan.h"

enum {
    MAX_TEXT_SIZE = 1 << 30,
    SAMPLE_SIZE = 256,       /* in which a binary file has a zero byte */
    LINE_SAMPLE_SIZE = 4096, /* in which text has the end of a line */
    TESTED_LINE_SIZE = 4096,
    ESCAPE = 0x1b,
    NO_BREAK_LEAD = 0xc2, /* in UTF-8; Latin-1 has only the next byte */
    NO_BREAK_SPACE = 0xa0,
    FIRST_NON_ASCII = 0x80,
};

static bool holds(usp_bytes text, int byte) {
    return text.size && memchr(text.data, byte, text.size);
}

usp_lines usp_lines_of(usp_bytes file, char *buffer, size_t buffer_size) {
    usp_lines lines = {.buffer_size = buffer_size};
    lines.buffer = buffer;
    file = usp_bytes_clip(file, 0, MAX_TEXT_SIZE);
    lines.is_big_endian = usp_bytes_start_with(file, "\xfe\xff", 2);
    lines.is_utf16 = lines.is_big_endian || usp_bytes_start_with(file, "\xff\xfe", 2);
    if (lines.is_utf16)
        lines.rest = usp_bytes_clip(file, 2, UINT64_MAX);
    else if (!holds(usp_bytes_clip(file, 0, SAMPLE_SIZE), 0))
        lines.rest = usp_without_byte_order_mark(file);
    usp_bytes sample = usp_bytes_clip(file, 0, LINE_SAMPLE_SIZE);
    lines.line_end = holds(sample, '\r') && !holds(sample, '\n') ? '\r' : '\n';
    return lines;
}

static usp_bytes take_utf16_line(usp_lines *lines) {
    usp_cursor text = usp_cursor_over("report", lines->rest);
    text.big_endian = lines->is_big_endian;
    usp_cursor line = text;
    while (usp_cursor_remaining(&text) && usp_cursor_u16(&text) != lines->line_end)
        continue;
    line.size = text.pos;
    lines->rest = usp_bytes_clip(lines->rest, text.pos, UINT64_MAX);
    size_t size = usp_utf16_decode(&line, lines->buffer, lines->buffer_size);
    return (usp_bytes){(const uint8_t *)lines->buffer, size};
}

static usp_bytes take_raw_line(usp_lines *lines) {
    if (lines->is_utf16)
        return take_utf16_line(lines);
    const uint8_t *end = memchr(lines->rest.data, lines->line_end, lines->rest.size);
    size_t size = end ? (size_t)(end - lines->rest.data) : lines->rest.size;
    usp_bytes line = usp_bytes_clip(lines->rest, 0, usp_min(size, lines->buffer_size));
    lines->rest = usp_bytes_clip(lines->rest, size + 1, UINT64_MAX);
    return line;
}

/* A terminal's control sequence ends in a letter or a like character. Specification: ECMA-48. */
static size_t end_of_escape(usp_bytes line, size_t at) {
    at++;
    if (at < line.size && line.data[at] == '[')
        at++;
    while (at < line.size && line.data[at] < '@')
        at++;
    return at + 1;
}

/* The line may already be in the buffer, since it only shrinks. */
static usp_bytes clean(const usp_lines *lines, usp_bytes line) {
    if (!holds(line, ESCAPE) && !holds(line, NO_BREAK_SPACE))
        return usp_trim_blanks(line);
    uint8_t *kept = (uint8_t *)lines->buffer;
    size_t size = 0;
    for (size_t at = 0; at < line.size;) {
        if (line.data[at] == ESCAPE) {
            at = end_of_escape(line, at);
            continue;
        }
        uint8_t byte = line.data[at++];
        uint8_t previous = size ? kept[size - 1] : 0;
        if (byte == NO_BREAK_SPACE && previous == NO_BREAK_LEAD)
            kept[size - 1] = ' ';
        else
            kept[size++] = byte == NO_BREAK_SPACE && previous < FIRST_NON_ASCII ? ' ' : byte;
    }
    return usp_trim_blanks((usp_bytes){kept, size});
}

bool usp_lines_next(usp_lines *lines, usp_bytes *line) {
    if (lines->rest.size == 0)
        return false;
    *line = clean(lines, take_raw_line(lines));
    return true;
}

static bool holds_key(usp_bytes line, const char *const *keys) {
    for (; *keys; keys++)
        if (usp_text_has(line, *keys))
            return true;
    return false;
}

bool usp_has_line(usp_bytes file, const char *const *keys, usp_line_test *test, void *state) {
    char buffer[TESTED_LINE_SIZE];
    usp_lines lines = usp_lines_of(file, buffer, sizeof buffer);
    while (lines.rest.size) {
        usp_bytes line = take_raw_line(&lines);
        if (holds_key(line, keys) && test(state, clean(&lines, line)))
            return true;
    }
    return false;
}
