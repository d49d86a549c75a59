#include "base/utf16.h"

#include "base/text.h"

static uint32_t read_code_point(usp_cursor *c) {
    enum { HIGH = 0xd800, LOW = 0xdc00, PAYLOAD = 0x3ff, REPLACEMENT = 0xfffd };
    uint32_t first = usp_cursor_u16(c);
    if (first < HIGH || first > (LOW | PAYLOAD))
        return first;
    usp_cursor ahead = *c;
    uint32_t second = usp_cursor_u16(&ahead);
    if (first >= LOW || (second | PAYLOAD) != (LOW | PAYLOAD))
        return REPLACEMENT;
    *c = ahead;
    return 0x10000 + ((first & PAYLOAD) << 10 | (second & PAYLOAD));
}

size_t usp_utf16_decode(usp_cursor *c, char *text, size_t size) {
    size_t length = 0;
    for (uint32_t point; length + 4 < size && (point = read_code_point(c));)
        length += usp_utf8_encode(point, text + length);
    text[length] = '\0';
    return length;
}
