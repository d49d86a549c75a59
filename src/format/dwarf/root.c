#include "format/dwarf/root.h"

#include "format/dwarf/entries.h"

/* The bytes that follow the length in the headers of .debug_str_offsets and .debug_rnglists. */
enum {
    STR_OFFSETS_HEADER_SIZE = 4,
    RNGLISTS_HEADER_SIZE = 8,
};

static void complete_from_root(usp_dwarf_unit *unit, const usp_dwarf_entry *root) {
    /* A split unit names no bases: its tables are the first in their sections. */
    bool has_headers = unit->encoding.version >= 5;
    uint64_t length_size = unit->encoding.offset_size == 8 ? 12 : 4;
    unit->str_offsets_base =
        usp_dwarf_number(root, USP_DWARF_AT_STR_OFFSETS_BASE,
                         has_headers ? length_size + STR_OFFSETS_HEADER_SIZE : 0);
    unit->rnglists_base =
        usp_dwarf_number(root, USP_DWARF_AT_RNGLISTS_BASE, length_size + RNGLISTS_HEADER_SIZE);
    unit->addr_base = usp_dwarf_number(root, USP_DWARF_AT_ADDR_BASE, 0);
    unit->split_ranges_base = usp_dwarf_number(root, USP_DWARF_AT_GNU_RANGES_BASE, 0);
    unit->split_id = usp_dwarf_number(root, USP_DWARF_AT_DWO_ID, unit->split_id);
    unit->lines_offset = usp_dwarf_number(root, USP_DWARF_AT_STMT_LIST, USP_NO_OFFSET);
    unit->name = usp_dwarf_entry_string(unit, root, USP_DWARF_AT_NAME);
    unit->directory = usp_dwarf_entry_string(unit, root, USP_DWARF_AT_COMP_DIR);
    unit->split_name = usp_dwarf_entry_string(unit, root, USP_DWARF_AT_DWO_NAME);
}

/* Old versions of GCC give the base of a unit's range lists as its entry point. */
static uint64_t base_address_of(const usp_dwarf_unit *unit, const usp_dwarf_abbreviations *table,
                                const usp_dwarf_entry *root) {
    usp_dwarf_meaning meaning = root->meanings[USP_DWARF_AT_LOW_PC];
    uint64_t value = 0;
    if (meaning != USP_DWARF_ABSENT)
        value = root->values[USP_DWARF_AT_LOW_PC];
    else
        meaning = usp_dwarf_read_rare(unit, table, unit->root_offset, USP_DW_AT_ENTRY_PC, &value);
    return usp_dwarf_address(unit, meaning, value, 0);
}

bool usp_dwarf_unit_read_root_abbreviation(const usp_dwarf_unit *unit,
                                           usp_dwarf_abbreviations *table,
                                           const usp_allocator *allocator) {
    usp_dwarf_reader reader = usp_dwarf_reader_at(unit, table, unit->root_offset);
    uint64_t code = usp_cursor_uleb128(&reader.cursor);
    usp_cursor source =
        usp_dwarf_cursor(unit->sections, USP_DEBUG_ABBREV, unit->abbreviations_offset);
    return code == 0 ||
           usp_dwarf_abbreviations_read(table, allocator, source, unit->encoding, code);
}

usp_dwarf_entry usp_dwarf_unit_read_root(usp_dwarf_unit *unit,
                                         const usp_dwarf_abbreviations *table) {
    usp_dwarf_entry root;
    if (!usp_dwarf_read_entry_at(unit, table, unit->root_offset, &root))
        root = (usp_dwarf_entry){0};
    complete_from_root(unit, &root);
    unit->base_address = base_address_of(unit, table, &root);
    uint64_t language = 0;
    usp_dwarf_read_rare(unit, table, unit->root_offset, USP_DW_AT_LANGUAGE, &language);
    unit->language = (uint16_t)language;
    return root;
}
