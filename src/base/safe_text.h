/* Builds text in a fixed buffer, for places where stdio must not be used. Async-signal-safe.
 * What does not fit is dropped. */
#ifndef USP_BASE_SAFE_TEXT_H
#define USP_BASE_SAFE_TEXT_H

#include "base/bytes.h"

typedef struct usp_safe_text {
    char *data; /* borrowed; terminated after each addition */
    size_t capacity, size;
} usp_safe_text;

#define USP_SAFE_TEXT_IN(array) ((usp_safe_text){(array), sizeof(array), 0})

static inline usp_bytes usp_safe_text_bytes(const usp_safe_text *text) {
    return (usp_bytes){(const uint8_t *)text->data, text->size};
}

/* Takes back all that was added since the text had this size. */
static inline void usp_safe_cut(usp_safe_text *text, size_t size) {
    text->size = size;
    text->data[size] = '\0';
}

void usp_safe_add_bytes(usp_safe_text *text, usp_bytes bytes);
void usp_safe_add(usp_safe_text *text, const char *string);
/* For names from outside: control characters become question marks. */
void usp_safe_add_name(usp_safe_text *text, const char *name);
void usp_safe_add_name_bytes(usp_safe_text *text, usp_bytes name);
/* Each adds `before` and then the number, padded to `width` digits: hexadecimal with zeros, decimal
 * with spaces. */
void usp_safe_add_hex(usp_safe_text *text, const char *before, uint64_t number, size_t width);
void usp_safe_add_decimal(usp_safe_text *text, const char *before, uint64_t number, size_t width);

#endif
