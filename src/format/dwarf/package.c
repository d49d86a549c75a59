#include "format/dwarf/package.h"

enum {
    DW_SECT_INFO = 1,
    DW_SECT_ABBREV = 3,
    DW_SECT_STR_OFFSETS = 6,
    DW_SECT_RNGLISTS = 8, /* macros in version 2, whose units never ask for range lists */
};

/* The row of the unit, counting from 1; or 0. */
static uint32_t find_row(usp_cursor ids, usp_cursor rows, uint32_t slot_count, uint64_t id) {
    uint64_t mask = slot_count - 1;
    uint64_t stride = (id >> 32 & mask) | 1;
    uint64_t slot = id & mask;
    for (uint32_t i = 0; i < slot_count; i++, slot = (slot + stride) & mask) {
        usp_cursor id_cursor = ids;
        usp_cursor row_cursor = rows;
        usp_cursor_array(&id_cursor, slot, sizeof(uint64_t));
        usp_cursor_array(&row_cursor, slot, sizeof(uint32_t));
        uint32_t row = usp_cursor_u32(&row_cursor);
        if (row == 0 || usp_cursor_u64(&id_cursor) == id)
            return row;
    }
    return 0;
}

static usp_bytes *section_for(usp_dwarf_sections *sections, uint32_t column) {
    switch (column) {
    case DW_SECT_INFO:
        return &sections->bytes[USP_DEBUG_INFO];
    case DW_SECT_ABBREV:
        return &sections->bytes[USP_DEBUG_ABBREV];
    case DW_SECT_STR_OFFSETS:
        return &sections->bytes[USP_DEBUG_STR_OFFSETS];
    case DW_SECT_RNGLISTS:
        return &sections->bytes[USP_DEBUG_RNGLISTS];
    default:
        return NULL;
    }
}

bool usp_dwarf_package_select(usp_bytes index, uint64_t split_id, usp_dwarf_sections *sections) {
    usp_cursor c = usp_cursor_over(".debug_cu_index", index);
    c.big_endian = sections->big_endian;
    usp_cursor_skip(&c, sizeof(uint32_t)); /* the version */
    uint32_t column_count = usp_cursor_u32(&c);
    uint32_t row_count = usp_cursor_u32(&c);
    uint32_t slot_count = usp_cursor_u32(&c);
    uint64_t row_size = (uint64_t)column_count * sizeof(uint32_t);
    usp_cursor ids = usp_cursor_split(&c, (uint64_t)slot_count * sizeof(uint64_t));
    usp_cursor rows = usp_cursor_split(&c, (uint64_t)slot_count * sizeof(uint32_t));
    usp_cursor columns = usp_cursor_split(&c, row_size);
    uint32_t row = c.failure ? 0 : find_row(ids, rows, slot_count, split_id);
    if (row == 0 || row > row_count)
        return false;

    usp_cursor offsets = c;
    usp_cursor_array(&offsets, row - 1, (size_t)row_size);
    usp_cursor sizes = offsets;
    usp_cursor_array(&sizes, row_count, (size_t)row_size);
    for (uint32_t i = 0; i < column_count; i++) {
        usp_bytes *section = section_for(sections, usp_cursor_u32(&columns));
        uint32_t offset = usp_cursor_u32(&offsets);
        uint32_t size = usp_cursor_u32(&sizes);
        if (section)
            *section = usp_bytes_clip(*section, offset, size);
    }
    return !sizes.failure;
}
