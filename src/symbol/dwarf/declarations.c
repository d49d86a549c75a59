#include "symbol/dwarf/declarations.h"

#include "format/dwarf/entries.h"

enum { MAX_LINKS = 16 }; /* more mean a cycle */

/* Moves `place` to the entry that `entry` links to. Its unit becomes NULL if there is none. */
static bool follow_link(usp_dwarf_entry_place *place, const usp_dwarf_entry *entry) {
    usp_dwarf_slot link = entry->meanings[USP_DWARF_AT_ABSTRACT_ORIGIN]
                              ? USP_DWARF_AT_ABSTRACT_ORIGIN
                              : USP_DWARF_AT_SPECIFICATION;
    usp_dwarf_meaning meaning = entry->meanings[link];
    if (meaning == USP_DWARF_REFERENCE_IN_UNIT) {
        place->offset = place->unit->unit.offset + entry->values[link];
        return true;
    }
    usp_dwarf_file *file = NULL;
    if (meaning == USP_DWARF_REFERENCE_IN_SECTION)
        file = place->unit->file;
    else if (meaning == USP_DWARF_REFERENCE_IN_SUPPLEMENT)
        file = place->unit->file->supplement;
    place->offset = file ? entry->values[link] : 0;
    place->unit = NULL;
    return !file || usp_dwarf_file_unit_around(file, place->offset, &place->unit);
}

static bool read_entry(usp_dwarf_entry_place place, usp_dwarf_entry *entry) {
    return place.unit &&
           usp_dwarf_read_entry_at(&place.unit->unit, place.unit->table, place.offset, entry);
}

bool usp_dwarf_find_name(usp_dwarf_entry_place place, const usp_dwarf_entry *entry,
                         usp_dwarf_name *name) {
    usp_dwarf_entry linked;
    *name = (usp_dwarf_name){0};
    for (size_t i = 0; i < MAX_LINKS; i++, entry = &linked) {
        const usp_dwarf_unit *unit = &place.unit->unit;
        const char *linkage_name = usp_dwarf_entry_string(unit, entry, USP_DWARF_AT_LINKAGE_NAME);
        name->declaration = place;
        if (linkage_name) {
            name->text = linkage_name;
            name->is_linkage_name = true;
            break;
        }
        if (!name->text)
            name->text = usp_dwarf_entry_string(unit, entry, USP_DWARF_AT_NAME);
        if (!follow_link(&place, entry))
            return false;
        if (!read_entry(place, &linked))
            break;
    }
    return true;
}

/* Sets `*number` from an attribute, unless an earlier entry has changed it from `unknown`. */
static void fill_in(usp_dwarf_entry_place place, usp_dwarf_rare_attribute attribute,
                    uint32_t unknown, uint32_t *number) {
    uint64_t value = 0;
    if (*number == unknown &&
        usp_dwarf_read_rare(&place.unit->unit, place.unit->table, place.offset, attribute,
                            &value) == USP_DWARF_NUMBER)
        *number = (uint32_t)value;
}

bool usp_dwarf_find_declared_position(usp_dwarf_entry_place place, usp_dwarf_position *position) {
    const usp_dwarf_open_unit *home = place.unit;
    usp_dwarf_entry entry;
    *position = (usp_dwarf_position){.file = UINT32_MAX};
    for (size_t i = 0; i < MAX_LINKS && read_entry(place, &entry); i++) {
        if (place.unit == home)
            fill_in(place, USP_DW_AT_DECL_FILE, UINT32_MAX, &position->file);
        fill_in(place, USP_DW_AT_DECL_LINE, 0, &position->line);
        fill_in(place, USP_DW_AT_DECL_COLUMN, 0, &position->column);
        if (!follow_link(&place, &entry))
            return false;
    }
    return true;
}
