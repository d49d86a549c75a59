/* Small helpers for strings and paths. */
#ifndef USP_BASE_TEXT_H
#define USP_BASE_TEXT_H

#include "base/bytes.h"
#include "base/error.h"

enum { USP_PATH_SIZE = 4096, USP_GROUPED_NUMBER_SIZE = 27 };

static inline bool usp_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool usp_ends_with(const char *text, const char *suffix);

/* snprintf that says whether all of it fitted. */
bool usp_format(char *buffer, size_t size, const char *format, ...) USP_PRINTF(3, 4);

/* What follows the last slash or backslash: recorded paths come from any system. */
const char *usp_base_name(const char *path);

/* Lower-case digits and a terminator: `text` holds 2 * size + 1. */
void usp_format_hex(const uint8_t *data, size_t size, char *text);

/* Writes a number with commas, as in 4,812. Returns `text`. */
const char *usp_format_grouped(uint64_t number, char text[USP_GROUPED_NUMBER_SIZE]);

/* A value in one of pprof's units: 4.88 s for nanoseconds, 1.50 MiB for bytes, and else the grouped
 * number. Returns `text`. */
const char *usp_format_amount(uint64_t value, const char *unit, char text[USP_GROUPED_NUMBER_SIZE]);

/* Editors on Windows put a byte order mark before UTF-8 text. */
usp_bytes usp_without_byte_order_mark(usp_bytes text);

/* Takes the next line off `text`, without its end of line. False when none is left. */
bool usp_take_line(usp_bytes *text, usp_bytes *line);
/* Takes the next word off `line`, and the blanks on both sides of it. */
usp_bytes usp_take_word(usp_bytes *line);

/* Takes what precedes the next separator off `text`, and the separator too. */
static inline usp_bytes usp_take_until(usp_bytes *text, char separator) {
    const uint8_t *end = text->size ? memchr(text->data, separator, text->size) : NULL;
    usp_bytes taken = {text->data, end ? (size_t)(end - text->data) : text->size};
    *text = usp_bytes_clip(*text, taken.size + 1, UINT64_MAX);
    return taken;
}

/* Takes `prefix` off `text`. False, with `text` left alone, if it is not there. */
static inline bool usp_take_prefix(usp_bytes *text, const char *prefix) {
    bool is_there = usp_bytes_start_with(*text, prefix, strlen(prefix));
    if (is_there)
        *text = usp_bytes_clip(*text, strlen(prefix), UINT64_MAX);
    return is_there;
}

/* Each is false unless all of `word` is one number of at most 64 bits. Hex may start with 0x. */
bool usp_parse_hex(usp_bytes word, uint64_t *value);
bool usp_parse_decimal(usp_bytes word, uint64_t *value);
/* Writes half as many bytes as there are digits. False unless all are pairs of hex digits. */
bool usp_parse_hex_bytes(usp_bytes digits, uint8_t *bytes);

static inline usp_bytes usp_bytes_of_string(const char *text) {
    return (usp_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool usp_text_is(usp_bytes text, const char *whole) {
    return text.size == strlen(whole) && (text.size == 0 || !memcmp(text.data, whole, text.size));
}

/* The length of the well-formed UTF-8 character that starts `text`, or 0 if none does. */
size_t usp_utf8_decode(usp_bytes text, uint32_t *code_point);

/* Writes a character in up to four bytes, with no terminator, and returns their number. */
static inline size_t usp_utf8_encode(uint32_t code_point, char *text) {
    static const uint8_t lead_marks[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned trailing =
        (unsigned)(code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    text[0] = (char)(lead_marks[trailing] | code_point >> 6 * trailing);
    for (unsigned i = 1; i <= trailing; i++)
        text[i] = (char)(0x80 | (code_point >> 6 * (trailing - i) & 0x3f));
    return trailing + 1;
}

#endif
