#include "base/safe_text.h"

#include "base/text.h"

enum {
    MAX_DIGITS = 20,
    DELETE_CHARACTER = 0x7f,
};

void usp_safe_add_bytes(usp_safe_text *text, usp_bytes bytes) {
    size_t size = (size_t)usp_min(bytes.size, text->capacity - 1 - text->size);
    if (size)
        memcpy(text->data + text->size, bytes.data, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void usp_safe_add(usp_safe_text *text, const char *string) {
    usp_safe_add_bytes(text, usp_bytes_of_string(string));
}

void usp_safe_add_name_bytes(usp_safe_text *text, usp_bytes name) {
    size_t start = text->size;
    usp_safe_add_bytes(text, name);
    for (char *at = text->data + start; at < text->data + text->size; at++)
        if ((uint8_t)*at < ' ' || *at == DELETE_CHARACTER)
            *at = '?';
}

void usp_safe_add_name(usp_safe_text *text, const char *name) {
    usp_safe_add_name_bytes(text, usp_bytes_of_string(name));
}

static void add_number(usp_safe_text *text, uint64_t number, unsigned base, size_t width,
                       uint8_t padding) {
    uint8_t digits[MAX_DIGITS];
    size_t count = 0;
    for (; number || count == 0; number /= base)
        digits[MAX_DIGITS - ++count] = (uint8_t) "0123456789abcdef"[number % base];
    while (count < usp_min(width, MAX_DIGITS))
        digits[MAX_DIGITS - ++count] = padding;
    usp_safe_add_bytes(text, (usp_bytes){digits + MAX_DIGITS - count, count});
}

void usp_safe_add_hex(usp_safe_text *text, const char *before, uint64_t number, size_t width) {
    usp_safe_add(text, before);
    add_number(text, number, 16, width, '0');
}

void usp_safe_add_decimal(usp_safe_text *text, const char *before, uint64_t number, size_t width) {
    usp_safe_add(text, before);
    add_number(text, number, 10, width, ' ');
}
