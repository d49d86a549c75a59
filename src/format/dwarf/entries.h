/* Reads and skips the entries of a unit. This is where symbolizing spends its time, so the usual
 * cases are inline. Damage fails the reader's cursor, after which every list of children ends. */
#ifndef USP_FORMAT_DWARF_ENTRIES_H
#define USP_FORMAT_DWARF_ENTRIES_H

#include "format/dwarf/unit.h"

typedef struct usp_dwarf_reader {
    usp_cursor cursor; /* ends with the unit */
    const usp_dwarf_unit *unit;
    const usp_dwarf_abbreviations *table;
} usp_dwarf_reader;

static inline usp_dwarf_reader usp_dwarf_reader_at(const usp_dwarf_unit *unit,
                                                   const usp_dwarf_abbreviations *table,
                                                   uint64_t offset) {
    usp_dwarf_reader reader = {usp_dwarf_cursor(unit->sections, USP_DEBUG_INFO, 0), unit, table};
    reader.cursor.size = (size_t)unit->end;
    usp_cursor_seek(&reader.cursor, offset >= unit->root_offset ? offset : UINT64_MAX);
    return reader;
}

/* Starts the next entry, whose attributes must then be read or skipped. NULL where a list of
 * children ends. */
static inline const usp_dwarf_abbreviation *usp_dwarf_start_entry(usp_dwarf_reader *reader) {
    const usp_dwarf_abbreviations *table = reader->table;
    uint64_t code = usp_cursor_uleb128(&reader->cursor);
    if (code == 0)
        return NULL;
    if (code <= table->by_code.count && table->by_code.items[code - 1].code == code)
        return &table->by_code.items[code - 1];
    const usp_dwarf_abbreviation *found = usp_dwarf_abbreviations_search(table, code);
    if (!found)
        usp_cursor_fail(&reader->cursor, "an entry has an unknown abbreviation");
    return found;
}

/* Reads the attributes of the entry that was just started. False if they are damaged. */
bool usp_dwarf_read_attributes(usp_dwarf_reader *reader, const usp_dwarf_abbreviation *abbreviation,
                               usp_dwarf_entry *entry);

static inline void usp_dwarf_skip_attributes(usp_dwarf_reader *reader,
                                             const usp_dwarf_abbreviation *abbreviation) {
    usp_dwarf_entry unused;
    if (abbreviation->size != USP_DWARF_SIZE_VARIES)
        usp_cursor_skip(&reader->cursor, abbreviation->size);
    else
        usp_dwarf_read_attributes(reader, abbreviation, &unused);
}

static inline bool usp_dwarf_jump_within_unit(usp_dwarf_reader *reader, uint64_t reference) {
    uint64_t target = reader->unit->offset + reference;
    if (target < reader->cursor.pos || target > reader->cursor.size)
        return false;
    reader->cursor.pos = (size_t)target;
    return true;
}

/* Moves past the children of the entry that was just read, if it says where they end. */
static inline bool usp_dwarf_jump_to_sibling(usp_dwarf_reader *reader,
                                             const usp_dwarf_entry *entry) {
    return entry->meanings[USP_DWARF_AT_SIBLING] == USP_DWARF_REFERENCE_IN_UNIT &&
           usp_dwarf_jump_within_unit(reader, entry->values[USP_DWARF_AT_SIBLING]);
}

/* Skips the attributes of the entry that was just started, and also its children if it says where
 * they end. True if it has skipped the children. */
static inline bool usp_dwarf_skip_to_sibling(usp_dwarf_reader *reader,
                                             const usp_dwarf_abbreviation *abbreviation) {
    usp_cursor *c = &reader->cursor;
    if (abbreviation->ends_with_sibling && abbreviation->size <= usp_cursor_remaining(c)) {
        c->pos += abbreviation->size - sizeof(uint32_t);
        return usp_dwarf_jump_within_unit(reader, usp_cursor_u32(c));
    }
    usp_dwarf_entry entry;
    return usp_dwarf_read_attributes(reader, abbreviation, &entry) &&
           usp_dwarf_jump_to_sibling(reader, &entry);
}

/* Skips the attributes of the entry that was just started, and all its descendants. */
void usp_dwarf_skip_tree(usp_dwarf_reader *reader, const usp_dwarf_abbreviation *abbreviation);

/* For each code of one byte, the size of an entry that a search for code can pass over; else 0. */
typedef struct usp_dwarf_strides {
    uint8_t sizes[UINT8_MAX + 1];
} usp_dwarf_strides;

void usp_dwarf_strides_init(usp_dwarf_strides *strides, const usp_dwarf_abbreviations *table,
                            bool stops_at_siblings);

/* Passes over entries that have a stride, and the ends of lists. False at the end of the unit. */
static inline bool usp_dwarf_stride_over_entries(usp_dwarf_reader *reader,
                                                 const usp_dwarf_strides *strides) {
    usp_cursor *c = &reader->cursor;
    size_t position = c->pos;
    while (c->size - position > UINT8_MAX && strides->sizes[c->data[position]])
        position += strides->sizes[c->data[position]];
    c->pos = position;
    return position < c->size;
}

/* False unless a sound entry lies at `offset`. */
bool usp_dwarf_read_entry_at(const usp_dwarf_unit *unit, const usp_dwarf_abbreviations *table,
                             uint64_t offset, usp_dwarf_entry *entry);

/* Attributes that are seldom needed. They have no slot, so that passing over them costs nothing. */
typedef enum usp_dwarf_rare_attribute {
    USP_DW_AT_LANGUAGE = 0x13,
    USP_DW_AT_DECL_COLUMN = 0x39,
    USP_DW_AT_DECL_FILE = 0x3a,
    USP_DW_AT_DECL_LINE = 0x3b,
    USP_DW_AT_ENTRY_PC = 0x52,
} usp_dwarf_rare_attribute;

/* Reads one attribute of the entry at `offset`. The meaning is USP_DWARF_ABSENT if there is none.
 */
usp_dwarf_meaning usp_dwarf_read_rare(const usp_dwarf_unit *unit,
                                      const usp_dwarf_abbreviations *table, uint64_t offset,
                                      usp_dwarf_rare_attribute wanted, uint64_t *value);

#endif
