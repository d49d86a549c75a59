#include "runtime/python/lines.h"

#include "base/cursor.h"

/* The forms of an entry in a line table. */
enum {
    ENTRY_MARK = 0x80,
    FIRST_ONE_LINE_FORM = 10,
    NO_COLUMNS_FORM = 13,
    LONG_FORM = 14,
    NO_LOCATION_FORM = 15,
};

/* A signed number takes six bits of each byte, and has its sign in the lowest bit. */
static uint32_t take_line_change(usp_cursor *c) {
    const uint8_t more = 1 << 6;
    uint32_t value = 0;
    uint8_t byte = more;
    for (unsigned shift = 0; shift < 32 && (byte & more); shift += 6) {
        byte = usp_cursor_u8(c);
        value |= (uint32_t)(byte & (more - 1)) << shift;
    }
    return value & 1 ? 0 - (value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set, so columns can be skipped unread. */
uint32_t usp_python_find_line(usp_bytes table, uint32_t first_line, uint64_t unit) {
    uint32_t line = first_line;
    usp_cursor c = usp_cursor_over("line table", table);
    for (uint64_t end = 0; usp_cursor_remaining(&c);) {
        uint8_t first = usp_cursor_u8(&c);
        if (!(first & ENTRY_MARK))
            continue;
        unsigned form = first >> 3 & NO_LOCATION_FORM;
        if (form == NO_COLUMNS_FORM || form == LONG_FORM)
            line += take_line_change(&c);
        else if (form >= FIRST_ONE_LINE_FORM && form != NO_LOCATION_FORM)
            line += form - FIRST_ONE_LINE_FORM;
        end += (first & 7U) + 1;
        if (unit < end)
            return form == NO_LOCATION_FORM || line > INT32_MAX ? 0 : line;
    }
    return 0;
}
