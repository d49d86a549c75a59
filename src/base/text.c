#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

bool usp_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool usp_format(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size;
}

const char *usp_base_name(const char *path) {
    const char *name = path;
    for (const char *at = path; *at; at++)
        if (*at == '/' || *at == '\\')
            name = at + 1;
    return name;
}

void usp_format_hex(const uint8_t *data, size_t size, char *text) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[data[i] >> 4];
        text[2 * i + 1] = digits[data[i] & 15];
    }
    text[2 * size] = '\0';
}

static bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}

const char *usp_format_grouped(uint64_t number, char text[USP_GROUPED_NUMBER_SIZE]) {
    char digits[21];
    usp_format(digits, sizeof digits, "%" PRIu64, number);
    size_t count = strlen(digits);
    char *next = text;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    *next = '\0';
    return text;
}

const char *usp_format_amount(uint64_t value, const char *unit,
                              char text[USP_GROUPED_NUMBER_SIZE]) {
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    bool is_time = strcmp(unit, "nanoseconds") == 0;
    if (!is_time && strcmp(unit, "bytes") != 0)
        return usp_format_grouped(value, text);
    const char *const *name = is_time ? times : sizes;
    double amount = (double)value;
    for (; amount >= 999.5 && name[1]; name++)
        amount /= is_time ? 1000 : 1024;
    int decimals = value < 1000 ? 0 : (amount < 99.95) + (amount < 9.995);
    usp_format(text, USP_GROUPED_NUMBER_SIZE, "%.*f %s", decimals, amount, *name);
    return text;
}

usp_bytes usp_without_byte_order_mark(usp_bytes text) {
    static const char mark[] = "\xef\xbb\xbf";
    size_t size = usp_bytes_start_with(text, mark, strlen(mark)) ? strlen(mark) : 0;
    return usp_bytes_clip(text, size, UINT64_MAX);
}

bool usp_take_line(usp_bytes *text, usp_bytes *line) {
    if (text->size == 0)
        return false;
    *line = usp_take_until(text, '\n');
    while (line->size && line->data[line->size - 1] == '\r')
        line->size--;
    return true;
}

usp_bytes usp_take_word(usp_bytes *line) {
    size_t at = 0;
    while (at < line->size && is_blank(line->data[at]))
        at++;
    size_t start = at;
    while (at < line->size && !is_blank(line->data[at]))
        at++;
    usp_bytes word = usp_bytes_clip(*line, start, at - start);
    while (at < line->size && is_blank(line->data[at]))
        at++;
    *line = usp_bytes_clip(*line, at, UINT64_MAX);
    return word;
}

/* 16 or more if `byte` is no digit. */
static unsigned digit_value(uint8_t byte) {
    /* A table, since no branch on whether a hexadecimal digit is a letter can be predicted. */
    static const uint8_t values_plus_1[UINT8_MAX + 1] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    return values_plus_1[byte] - 1U;
}

static inline bool parse_number(usp_bytes word, unsigned radix, uint64_t *value) {
    uint64_t total = 0;
    for (size_t i = 0; i < word.size; i++) {
        unsigned digit = digit_value(word.data[i]);
        if (digit >= radix || __builtin_mul_overflow(total, radix, &total) ||
            __builtin_add_overflow(total, digit, &total))
            return false;
    }
    *value = total;
    return word.size > 0;
}

bool usp_parse_hex(usp_bytes word, uint64_t *value) {
    if (usp_bytes_start_with(word, "0x", 2) || usp_bytes_start_with(word, "0X", 2))
        word = usp_bytes_clip(word, 2, UINT64_MAX);
    return parse_number(word, 16, value);
}

bool usp_parse_decimal(usp_bytes word, uint64_t *value) {
    return parse_number(word, 10, value);
}

size_t usp_utf8_decode(usp_bytes text, uint32_t *code_point) {
    static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text.size == 0)
        return 0;
    uint8_t lead = text.data[0];
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }
    size_t length = 0;
    while (length < 8 && (lead & 0x80 >> length))
        length++;
    if (length < 2 || length > 4 || length > text.size)
        return 0;
    uint32_t value = lead & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text.data[i] & 0x3fU);
    }
    bool is_surrogate = value >= 0xd800 && value <= 0xdfff;
    if (value < smallest_of_length[length] || value > 0x10ffff || is_surrogate)
        return 0;
    *code_point = value;
    return length;
}

bool usp_parse_hex_bytes(usp_bytes digits, uint8_t *bytes) {
    for (size_t i = 0; i < digits.size / 2; i++) {
        uint64_t value = 0;
        if (!usp_parse_hex(usp_bytes_clip(digits, 2 * i, 2), &value))
            return false;
        bytes[i] = (uint8_t)value;
    }
    return digits.size % 2 == 0;
}
