#include "format/dwarf/unit.h"

enum {
    DW_UT_COMPILE = 1,
    DW_UT_TYPE,
    DW_UT_PARTIAL,
    DW_UT_SKELETON,
    DW_UT_SPLIT_COMPILE,
    DW_UT_SPLIT_TYPE,
};

bool usp_dwarf_unit_read_header(usp_dwarf_unit *unit, const usp_dwarf_sections *sections,
                                uint64_t offset) {
    usp_cursor section = usp_dwarf_cursor(sections, USP_DEBUG_INFO, offset);
    usp_dwarf_encoding encoding = {0};
    usp_cursor c = usp_dwarf_take_unit(&section, &encoding.offset_size);
    uint16_t version = usp_cursor_u16(&c);
    if (version < 2 || version > 5)
        return false;
    encoding.version = (uint8_t)version;
    uint8_t type = DW_UT_COMPILE;
    if (version == 5) {
        type = usp_cursor_u8(&c);
        encoding.address_size = usp_cursor_u8(&c);
    }
    *unit = (usp_dwarf_unit){.sections = sections, .offset = offset, .end = c.size};
    unit->abbreviations_offset = usp_cursor_uint(&c, encoding.offset_size);
    if (version < 5)
        encoding.address_size = usp_cursor_u8(&c);
    unit->holds_types = type == DW_UT_TYPE || type == DW_UT_SPLIT_TYPE;
    if (unit->holds_types)
        usp_cursor_skip(&c, sizeof(uint64_t) + encoding.offset_size);
    else if (type == DW_UT_SKELETON || type == DW_UT_SPLIT_COMPILE)
        unit->split_id = usp_cursor_u64(&c);
    unit->encoding = encoding;
    unit->root_offset = c.pos;
    return !c.failure && type >= DW_UT_COMPILE && type <= DW_UT_SPLIT_TYPE &&
           (encoding.address_size == 2 || encoding.address_size == 4 ||
            encoding.address_size == 8) &&
           unit->abbreviations_offset < sections->bytes[USP_DEBUG_ABBREV].size;
}

bool usp_dwarf_unit_read_next(usp_dwarf_unit *unit, const usp_dwarf_sections *sections) {
    size_t size = sections->bytes[USP_DEBUG_INFO].size;
    uint64_t inside_previous = unit->root_offset;
    if (unit->end == size)
        return false;
    if (usp_dwarf_unit_read_header(unit, sections, unit->end))
        return true;
    /* Either this header is damaged or the previous length was. Chance may make some bytes look
     * like a header, but hardly like one whose length leads to another. */
    for (uint64_t offset = inside_previous; offset < size; offset++) {
        usp_dwarf_unit following;
        if (usp_dwarf_unit_read_header(unit, sections, offset) &&
            (unit->end == size || usp_dwarf_unit_read_header(&following, sections, unit->end)))
            return true;
    }
    return false;
}

bool usp_dwarf_table_item(const usp_dwarf_sections *sections, usp_dwarf_section section,
                          uint64_t base, uint64_t index, uint8_t width, uint64_t *item) {
    usp_cursor c = usp_dwarf_cursor(sections, section, base);
    usp_cursor_array(&c, index, width);
    *item = usp_cursor_uint(&c, width);
    return !c.failure;
}

static uint64_t indexed_address(const usp_dwarf_unit *unit, uint64_t index, uint32_t offset,
                                uint64_t otherwise) {
    uint8_t size = unit->encoding.address_size;
    uint64_t address = 0;
    if (!usp_dwarf_table_item(unit->sections, USP_DEBUG_ADDR, unit->addr_base, index, size,
                              &address))
        return otherwise;
    /* The offset must not carry the address of discarded code into live code. */
    return usp_dwarf_is_live(unit->sections, size, address) ? address + offset : address;
}

uint64_t usp_dwarf_address(const usp_dwarf_unit *unit, usp_dwarf_meaning meaning, uint64_t value,
                           uint64_t otherwise) {
    switch (meaning) {
    case USP_DWARF_ADDRESS:
        return value;
    case USP_DWARF_ADDRESS_INDEX:
        return indexed_address(unit, value, 0, otherwise);
    case USP_DWARF_ADDRESS_INDEX_AND_OFFSET:
        return indexed_address(unit, value >> 32, (uint32_t)value, otherwise);
    default:
        return otherwise;
    }
}

static const char *string_at(const usp_dwarf_unit *unit, usp_dwarf_section section,
                             uint64_t offset) {
    usp_bytes bytes = unit->sections->bytes[section];
    return offset < bytes.size ? (const char *)bytes.data + offset : NULL;
}

const char *usp_dwarf_string(const usp_dwarf_unit *unit, usp_dwarf_section home,
                             usp_dwarf_meaning meaning, uint64_t value) {
    switch (meaning) {
    case USP_DWARF_STRING_IN_PLACE: /* reading it found its end */
        return string_at(unit, home, value);
    case USP_DWARF_STRING_OFFSET:
        return string_at(unit, USP_DEBUG_STR, value);
    case USP_DWARF_STRING_OF_LINES:
        return string_at(unit, USP_DEBUG_LINE_STR, value);
    case USP_DWARF_STRING_IN_SUPPLEMENT:
        return string_at(unit, USP_DEBUG_SUPPLEMENT_STR, value);
    case USP_DWARF_STRING_INDEX:
        return usp_dwarf_table_item(unit->sections, USP_DEBUG_STR_OFFSETS, unit->str_offsets_base,
                                    value, unit->encoding.offset_size, &value)
                   ? string_at(unit, USP_DEBUG_STR, value)
                   : NULL;
    default:
        return NULL;
    }
}
