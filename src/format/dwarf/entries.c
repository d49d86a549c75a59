#include "format/dwarf/entries.h"

bool usp_dwarf_read_attributes(usp_dwarf_reader *reader, const usp_dwarf_abbreviation *abbreviation,
                               usp_dwarf_entry *entry) {
    usp_cursor *c = &reader->cursor;
    const usp_dwarf_step *step = reader->table->steps.items + abbreviation->first_step;
    const usp_dwarf_step *end = step + abbreviation->step_count;
    memset(entry->meanings, USP_DWARF_ABSENT, sizeof entry->meanings);

    /* Little-endian integers that are clear of the unit's end take one load and no branch on their
     * width. The position stays in a register meanwhile. */
    const uint8_t *data = c->data;
    size_t fast_end = c->big_endian || c->size < sizeof(uint64_t) ? 0 : c->size - sizeof(uint64_t);
    size_t position = c->pos;
    for (; step < end; step++) {
        usp_dwarf_form form = step->form;
        uint64_t value = 0;
        position += step->skip;
        if (form.storage < sizeof(uint64_t) && position < fast_end) {
            value = usp_load_le64(data + position) & (usp_bit(8U * form.storage) - 1);
            position += form.storage;
        } else if (form.storage == sizeof(uint64_t) && position < fast_end) {
            value = usp_load_le64(data + position);
            position += sizeof(uint64_t);
        } else {
            usp_cursor_seek(c, position);
            value = usp_dwarf_read_form(c, &form, reader->unit->encoding);
            position = c->pos;
        }
        entry->meanings[step->slot] = form.meaning;
        entry->values[step->slot] = value | step->constant;
    }
    usp_cursor_seek(c, position + abbreviation->tail);
    return !c->failure;
}

void usp_dwarf_skip_tree(usp_dwarf_reader *reader, const usp_dwarf_abbreviation *abbreviation) {
    for (size_t depth = 0;; abbreviation = usp_dwarf_start_entry(reader)) {
        if (!abbreviation) {
            depth--;
        } else if (abbreviation->has_children && abbreviation->has_sibling) {
            usp_dwarf_entry entry;
            usp_dwarf_read_attributes(reader, abbreviation, &entry);
            depth += !usp_dwarf_jump_to_sibling(reader, &entry);
        } else {
            usp_dwarf_skip_attributes(reader, abbreviation);
            depth += abbreviation->has_children;
        }
        if (depth == 0)
            return;
    }
}

bool usp_dwarf_read_entry_at(const usp_dwarf_unit *unit, const usp_dwarf_abbreviations *table,
                             uint64_t offset, usp_dwarf_entry *entry) {
    usp_dwarf_reader reader = usp_dwarf_reader_at(unit, table, offset);
    const usp_dwarf_abbreviation *abbreviation = usp_dwarf_start_entry(&reader);
    return abbreviation && usp_dwarf_read_attributes(&reader, abbreviation, entry);
}

usp_dwarf_meaning usp_dwarf_read_rare(const usp_dwarf_unit *unit,
                                      const usp_dwarf_abbreviations *table, uint64_t offset,
                                      usp_dwarf_rare_attribute wanted, uint64_t *value) {
    usp_dwarf_reader reader = usp_dwarf_reader_at(unit, table, offset);
    const usp_dwarf_abbreviation *abbreviation = usp_dwarf_start_entry(&reader);
    if (!abbreviation)
        return USP_DWARF_ABSENT;
    usp_cursor list =
        usp_dwarf_cursor(unit->sections, USP_DEBUG_ABBREV,
                         unit->abbreviations_offset + abbreviation->attributes_offset);
    for (size_t i = 0; i < USP_DWARF_MAX_ATTRIBUTES; i++) {
        uint64_t attribute = usp_cursor_uleb128(&list);
        uint64_t form_code = usp_cursor_uleb128(&list);
        usp_dwarf_form form = usp_dwarf_form_of(form_code, unit->encoding);
        uint64_t found = form_code == USP_DW_FORM_IMPLICIT_CONST
                             ? (uint64_t)usp_cursor_sleb128(&list)
                             : usp_dwarf_read_form(&reader.cursor, &form, unit->encoding);
        if (reader.cursor.failure) /* which the form of zero at the end of the list causes too */
            break;
        if (attribute == wanted) {
            *value = found;
            return form.meaning;
        }
    }
    return USP_DWARF_ABSENT;
}
