/* The units of .debug_info, DWARF 2 to 5, and the values that their entries hold.
 * Borrows the sections. Specification: DWARF 5, sections 3.1 and 7.5.
 * Offsets of units and entries count from the start of the section. */
#ifndef USP_FORMAT_DWARF_UNIT_H
#define USP_FORMAT_DWARF_UNIT_H

#include "format/dwarf/abbreviations.h"

typedef enum usp_dwarf_section {
    USP_DEBUG_INFO,
    USP_DEBUG_ABBREV,
    USP_DEBUG_ARANGES,
    USP_DEBUG_ADDR,
    USP_DEBUG_RANGES,
    USP_DEBUG_RNGLISTS,
    USP_DEBUG_LINE,
    USP_DEBUG_STR_OFFSETS,
    /* The three string sections must each be empty or end in a zero byte. */
    USP_DEBUG_LINE_STR,
    USP_DEBUG_STR,
    USP_DEBUG_SUPPLEMENT_STR,
    USP_DEBUG_SECTION_COUNT,
} usp_dwarf_section;

typedef struct usp_dwarf_sections {
    usp_bytes bytes[USP_DEBUG_SECTION_COUNT];
    bool big_endian;
    /* Linkers leave the entries of discarded code in place, at an address below this or at the top
     * of the address space. */
    uint64_t lowest_code_address;
} usp_dwarf_sections;

static inline usp_cursor usp_dwarf_cursor(const usp_dwarf_sections *sections,
                                          usp_dwarf_section section, uint64_t offset) {
    usp_cursor c = usp_cursor_at("DWARF", sections->bytes[section], offset);
    c.big_endian = sections->big_endian;
    return c;
}

static inline uint64_t usp_dwarf_largest_address(uint8_t address_size) {
    return address_size >= 8 ? UINT64_MAX : usp_bit(8U * address_size) - 1;
}

static inline bool usp_dwarf_is_live(const usp_dwarf_sections *sections, uint8_t address_size,
                                     uint64_t address) {
    return address >= sections->lowest_code_address &&
           address < usp_dwarf_largest_address(address_size) - 1;
}

typedef struct usp_dwarf_entry {
    uint8_t meanings[USP_DWARF_SLOT_COUNT];
    uint64_t values[USP_DWARF_SLOT_COUNT]; /* set only where there is a meaning */
} usp_dwarf_entry;

typedef struct usp_dwarf_unit {
    const usp_dwarf_sections *sections;
    uint64_t offset, root_offset, end;
    uint64_t abbreviations_offset;
    usp_dwarf_encoding encoding;
    bool holds_types;
    uint16_t language; /* from the root entry; 0 if it gives none */
    uint64_t split_id; /* what ties a skeleton to its split unit */

    /* From the root entry. A string that is absent is NULL. */
    const char *name, *directory, *split_name;
    uint64_t lines_offset; /* or USP_NO_OFFSET */
    uint64_t base_address;
    uint64_t str_offsets_base, addr_base, rnglists_base;
    uint64_t split_ranges_base; /* a version 4 skeleton's, for its split unit */
    uint64_t ranges_base;       /* the same, in that split unit */
} usp_dwarf_unit;

/* False unless a plausible header lies at `offset`. */
bool usp_dwarf_unit_read_header(usp_dwarf_unit *unit, const usp_dwarf_sections *sections,
                                uint64_t offset);
/* Reads the header that follows `unit`, or the first if that is all zero. It passes over damage. */
bool usp_dwarf_unit_read_next(usp_dwarf_unit *unit, const usp_dwarf_sections *sections);

/* For a value that is absent or damaged, a number or address reads as `otherwise`, and a string as
 * NULL. */
static inline uint64_t usp_dwarf_number(const usp_dwarf_entry *entry, usp_dwarf_slot slot,
                                        uint64_t otherwise) {
    return entry->meanings[slot] == USP_DWARF_NUMBER ? entry->values[slot] : otherwise;
}
uint64_t usp_dwarf_address(const usp_dwarf_unit *unit, usp_dwarf_meaning meaning, uint64_t value,
                           uint64_t otherwise);
/* `home` is the section that the value was read from. */
const char *usp_dwarf_string(const usp_dwarf_unit *unit, usp_dwarf_section home,
                             usp_dwarf_meaning meaning, uint64_t value);

static inline const char *usp_dwarf_entry_string(const usp_dwarf_unit *unit,
                                                 const usp_dwarf_entry *entry,
                                                 usp_dwarf_slot slot) {
    return entry->meanings[slot] == USP_DWARF_ABSENT
               ? NULL
               : usp_dwarf_string(unit, USP_DEBUG_INFO, entry->meanings[slot], entry->values[slot]);
}

/* Item `index` of the table of `width`-byte numbers at `base`. */
bool usp_dwarf_table_item(const usp_dwarf_sections *sections, usp_dwarf_section section,
                          uint64_t base, uint64_t index, uint8_t width, uint64_t *item);

#endif
