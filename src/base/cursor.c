#include "base/cursor.h"

/* Ten bytes hold 64 bits; assemblers may pad beyond that. */
enum { MAX_LEB128_BYTES = 20 };

uint64_t usp_cursor_long_leb128(usp_cursor *c, unsigned *bits) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 7 * MAX_LEB128_BYTES; shift += 7) {
        uint8_t byte = usp_cursor_u8(c);
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *bits = (unsigned)usp_min(shift + 7, 64);
            return c->failure ? 0 : value;
        }
    }
    usp_cursor_fail(c, "a LEB128 number is too long");
    return 0;
}

const char *usp_cursor_string(usp_cursor *c) {
    size_t remaining = usp_cursor_remaining(c);
    const uint8_t *end = remaining ? memchr(c->data + c->pos, 0, remaining) : NULL;
    if (!end) {
        usp_cursor_fail(c, "a string has no end");
        return "";
    }
    const char *text = (const char *)c->data + c->pos;
    c->pos = (size_t)(end - c->data) + 1;
    return text;
}
