#include "runtime/python/lines.h"

#include "base/cursor.h"

/* The forms of an entry in a table of locations. */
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
static uint32_t find_in_locations(usp_bytes table, uint32_t line, uint64_t unit) {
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
            return form == NO_LOCATION_FORM ? 0 : line;
    }
    return 0;
}

/* Each pair of bytes has the size of a range of code, and the change of line at its start. */
static uint32_t find_in_ranges(usp_bytes table, uint32_t line, uint64_t unit) {
    const int64_t no_line = -128;
    uint64_t end = 0;
    for (size_t i = 0; i + 1 < table.size; i += 2) {
        int64_t change = usp_sign_extend(table.data[i + 1], 8);
        line += change == no_line ? 0 : (uint32_t)change;
        end += table.data[i];
        if (unit * USP_PYTHON_CODE_UNIT_SIZE < end)
            return change == no_line ? 0 : line;
    }
    return 0;
}

/* Each pair of bytes has the size of a range of code, and the change of line at its end. */
static uint32_t find_in_steps(usp_bytes table, uint32_t line, uint64_t unit) {
    uint64_t end = 0;
    for (size_t i = 0; i + 1 < table.size; i += 2) {
        end += table.data[i];
        if (unit * USP_PYTHON_CODE_UNIT_SIZE < end)
            break;
        line += (uint32_t)usp_sign_extend(table.data[i + 1], 8);
    }
    return line;
}

uint32_t usp_python_find_line(usp_python_line_form form, usp_bytes table, uint32_t first_line,
                              uint64_t unit) {
    uint32_t line = form == USP_PY_LINE_LOCATIONS ? find_in_locations(table, first_line, unit)
                    : form == USP_PY_LINE_RANGES  ? find_in_ranges(table, first_line, unit)
                                                  : find_in_steps(table, first_line, unit);
    return line > INT32_MAX ? 0 : line;
}
