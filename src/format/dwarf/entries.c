#include "format/dwarf/entries.h"

bool usp_dwarf_read_attributes(usp_dwarf_reader *reader, const usp_dwarf_abbreviation *abbreviation,
                               usp_dwarf_entry *entry) {
    usp_cursor *c = &reader->cursor;
    const usp_dwarf_step *step = reader->table->steps.items + abbreviation->first_step;
    const usp_dwarf_step *end = step + abbreviation->step_count;
    memset(entry->meanings, USP_DWARF_ABSENT, sizeof entry->meanings);

    /* Little-endian integers that are clear of the unit's end take one load and no branch on their
     * width. The position stays in a register meanwhile. */
    static const uint64_t masks[] = {0,          0xff,         0xffff,         0xffffff,
                                     0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                     UINT64_MAX};
    const uint8_t *data = c->data;
    size_t fast_end = c->big_endian || c->size < sizeof(uint64_t) ? 0 : c->size - sizeof(uint64_t);
    size_t position = c->pos;
    for (; step < end; step++) {
        unsigned storage = step->form.storage;
        uint8_t meaning = step->form.meaning;
        uint64_t value = 0;
        position += step->skip;
        bool is_clear = position < fast_end;
        if (is_clear && storage <= sizeof(uint64_t)) {
            value = usp_load_le64(data + position) & masks[storage];
            position += storage;
        } else if (is_clear && storage == USP_DWARF_STORED_ULEB128 && data[position] < 0x80) {
            value = data[position++];
        } else if (is_clear && storage == USP_DWARF_STORED_BLOCK &&
                   data[position] < usp_min(0x80, fast_end - position)) {
            position += 1U + data[position];
        } else {
            usp_dwarf_form form = step->form;
            usp_cursor_seek(c, position);
            value = usp_dwarf_read_form(c, &form, reader->unit->encoding);
            meaning = form.meaning;
            position = c->pos;
        }
        entry->meanings[step->slot] = meaning;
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
            depth += !usp_dwarf_skip_to_sibling(reader, abbreviation);
        } else {
            usp_dwarf_skip_attributes(reader, abbreviation);
            depth += abbreviation->has_children;
        }
        if (depth == 0)
            return;
    }
}

void usp_dwarf_strides_init(usp_dwarf_strides *strides, const usp_dwarf_abbreviations *table,
                            bool stops_at_siblings) {
    *strides = (usp_dwarf_strides){{1}};
    for (size_t code = 1; code <= usp_min(table->by_code.count, 0x7f); code++) {
        const usp_dwarf_abbreviation *abbreviation = &table->by_code.items[code - 1];
        bool stops = (abbreviation->has_code && abbreviation->kind == USP_DWARF_FUNCTION) ||
                     (abbreviation->has_sibling && stops_at_siblings);
        if (abbreviation->code == code && abbreviation->size < UINT8_MAX && !stops)
            strides->sizes[code] = (uint8_t)(1 + abbreviation->size);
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
