#include "symbol/dwarf/file.h"

#include "format/dwarf/root.h"

usp_dwarf_file *usp_dwarf_file_create(usp_dwarf_owner *owner, const usp_binary *binary) {
    usp_dwarf_file *file = usp_alloc(owner->allocator, 1, sizeof *file);
    if (file) {
        file->owner = owner;
        file->binary = binary;
        file->line_tables.allocator = owner->allocator;
        usp_mutex_init(&file->line_tables_lock);
    }
    return file;
}

static void destroy_table(usp_dwarf_abbreviations *table, const usp_allocator *allocator) {
    if (table)
        usp_dwarf_abbreviations_deinit(table, allocator);
    usp_free(allocator, table);
}

/* NOLINTBEGIN(misc-no-recursion): a supplement or split file leads to no further files */
static void destroy_unit(usp_dwarf_open_unit *unit, const usp_allocator *allocator) {
    if (!unit)
        return;
    usp_dwarf_functions_destroy(usp_lazy_peek(&unit->outer_functions), allocator);
    usp_dwarf_functions_destroy(usp_lazy_peek(&unit->all_functions), allocator);
    usp_dwarf_scopes_destroy(usp_lazy_peek(&unit->scopes), allocator);
    usp_dwarf_open_unit *split = usp_lazy_peek(&unit->split);
    if (split && split != unit)
        usp_dwarf_file_destroy(split->file);
    usp_free(allocator, unit);
}

void usp_dwarf_file_destroy(usp_dwarf_file *file) {
    if (!file)
        return;
    const usp_allocator *allocator = file->owner->allocator;
    usp_dwarf_kept_deinit(&file->kept);
    if (file->charged_size)
        file->binary->file->cache->debug_data_size -= file->charged_size;
    for (size_t i = 0; i < file->units.count; i++) {
        destroy_unit(usp_lazy_peek(&file->units.items[i].open_unit), allocator);
        destroy_table(usp_lazy_peek(&file->units.items[i].table), allocator);
    }
    for (size_t i = 0; i < USP_DEBUG_SECTION_COUNT; i++)
        usp_free(allocator, file->own_sections[i]);
    usp_free(allocator, file->expanded_info);
    size_t position = 0;
    for (const usp_map_value *lines; (lines = usp_map_next(&file->line_tables, &position));)
        usp_dwarf_unit_lines_destroy(lines->pointer, allocator);
    usp_map_deinit(&file->line_tables);
    usp_mutex_deinit(&file->line_tables_lock);
    usp_vector_deinit(allocator, &file->units);
    usp_vector_deinit(allocator, &file->listed_ranges);
    usp_dwarf_range_index_destroy(usp_lazy_peek(&file->other_ranges), allocator);
    usp_dwarf_file_destroy(file->supplement);
    usp_dwarf_file_destroy(usp_lazy_peek(&file->package));
    usp_binary_destroy(file->own_binary);
    usp_free(allocator, file);
}
/* NOLINTEND(misc-no-recursion) */

void usp_dwarf_file_note_damage(usp_dwarf_file *file, uint64_t offset, const char *why) {
    usp_error err;
    usp_fail_at(&err, USP_E_MALFORMED, ".debug_info", offset, why);
    usp_error_add_subject(&err, "%s", file->binary->path);
    usp_dwarf_note_problem(file->owner, &err);
}

void usp_dwarf_file_note_allowance_spent(usp_dwarf_file *file) {
    if (file->owner->is_glance)
        file->owner->has_given_up = true;
    else
        usp_note_allowance_spent(file->owner->module, file->binary);
}

bool usp_dwarf_file_may_read(usp_dwarf_file *file) {
    bool is_spent = usp_allowance_is_spent(&file->allowance);
    if (is_spent)
        usp_dwarf_file_note_allowance_spent(file);
    return !is_spent;
}

static usp_allowance full_allowance(const usp_dwarf_sections *sections) {
    uint64_t size = 0;
    for (usp_dwarf_section i = 0; i < USP_DEBUG_LINE_STR; i++)
        size += sections->bytes[i].size;
    return usp_allowance_for(size);
}

static bool add_unit(usp_dwarf_file *file, const usp_dwarf_unit *unit, usp_map *table_slots) {
    usp_dwarf_encoding encoding = unit->encoding;
    uint64_t key = unit->abbreviations_offset << 12 | (uint64_t)encoding.version << 8 |
                   (uint64_t)encoding.address_size << 4 | encoding.offset_size;
    usp_map_value *first = usp_map_insert(table_slots, key);
    if (!first)
        return false;
    if (first->number == 0)
        first->number = file->units.count + 1;
    usp_dwarf_unit_slot slot = {unit->offset, (size_t)first->number - 1,
                                .may_have_code = !unit->holds_types};
    return usp_vector_push(file->owner->allocator, &file->units, slot);
}

bool usp_dwarf_file_list_units(usp_dwarf_file *file) {
    usp_map table_slots = {.allocator = file->owner->allocator};
    usp_dwarf_unit unit = {0};
    uint64_t expected = 0;
    bool has_memory = true;
    file->allowance = full_allowance(&file->sections);
    while (has_memory && usp_dwarf_file_may_read(file) &&
           usp_dwarf_unit_read_next(&unit, &file->sections)) {
        if (unit.offset != expected)
            usp_dwarf_file_note_damage(file, expected, "a unit's header is damaged");
        usp_allowance_spend(&file->allowance, unit.end - unit.offset); /* they can overlap */
        expected = unit.end;
        has_memory = add_unit(file, &unit, &table_slots);
    }
    usp_bytes rest = usp_bytes_clip(file->sections.bytes[USP_DEBUG_INFO], expected, UINT64_MAX);
    if (has_memory && rest.size && rest.data[0] != 0) /* zeros are padding */
        usp_dwarf_file_note_damage(file, expected, "a unit's header is damaged");
    usp_map_deinit(&table_slots);
    return has_memory;
}

bool usp_dwarf_file_list_one_unit(usp_dwarf_file *file, uint64_t offset) {
    usp_dwarf_unit unit;
    if (file->units.count == 0)
        file->allowance = full_allowance(&file->sections);
    if (!usp_dwarf_unit_read_header(&unit, &file->sections, offset))
        return true;
    usp_dwarf_unit_slot slot = {offset, file->units.count, .may_have_code = !unit.holds_types};
    return usp_vector_push(file->owner->allocator, &file->units, slot);
}

const usp_dwarf_abbreviations *usp_dwarf_file_abbreviations(usp_dwarf_file *file, size_t slot,
                                                            const usp_dwarf_unit *unit) {
    const usp_allocator *allocator = file->owner->allocator;
    usp_lazy *shared = &file->units.items[file->units.items[slot].table_slot].table;
    usp_dwarf_abbreviations *published = usp_lazy_peek(shared);
    if (published)
        return published;
    usp_dwarf_abbreviations *table = usp_alloc(allocator, 1, sizeof *table);
    usp_cursor source =
        usp_dwarf_cursor(unit->sections, USP_DEBUG_ABBREV, unit->abbreviations_offset);
    if (table && (!usp_dwarf_file_may_read(file) ||
                  usp_dwarf_abbreviations_read(table, allocator, source, unit->encoding, 0)))
        published = usp_lazy_publish(shared, table);
    if (published != table)
        destroy_table(table, allocator);
    else if (table)
        usp_allowance_spend(&file->allowance, table->bytes_read);
    return published;
}

usp_dwarf_open_unit *usp_dwarf_file_unit(usp_dwarf_file *file, size_t slot) {
    const usp_allocator *allocator = file->owner->allocator;
    usp_dwarf_open_unit *published = usp_lazy_peek(&file->units.items[slot].open_unit);
    if (published)
        return published;
    usp_dwarf_open_unit *open = usp_alloc(allocator, 1, sizeof *open);
    if (!open)
        return NULL;
    usp_dwarf_unit_read_header(&open->unit, &file->sections, file->units.items[slot].offset);
    open->file = file;
    open->table = usp_dwarf_file_abbreviations(file, slot, &open->unit);
    if (open->table) {
        usp_dwarf_unit_read_root(&open->unit, open->table);
        published = usp_lazy_publish(&file->units.items[slot].open_unit, open);
    }
    if (published != open)
        usp_free(allocator, open);
    return published;
}

/* With a kept index, a glance lists each unit as it comes to it, and so in no order. */
static bool find_by_kept_offsets(usp_dwarf_file *file, usp_bytes offsets, uint64_t entry,
                                 usp_dwarf_open_unit **unit) {
    size_t count =
        usp_sorted_count_up_to(offsets.data, offsets.size / sizeof entry, sizeof entry, entry);
    uint64_t offset = count ? usp_sorted_key(offsets.data, count - 1, sizeof entry) : 0;
    size_t slot = 0;
    while (slot < file->units.count && file->units.items[slot].offset != offset)
        slot++;
    if (slot == file->units.count && !usp_dwarf_file_list_one_unit(file, offset))
        return false;
    *unit = slot < file->units.count ? usp_dwarf_file_unit(file, slot) : NULL;
    return slot == file->units.count || *unit;
}

bool usp_dwarf_file_unit_around(usp_dwarf_file *file, uint64_t offset, usp_dwarf_open_unit **unit) {
    usp_bytes kept_offsets = usp_dwarf_kept_index_of(&file->kept).unit_offsets;
    if (file->lacks_units && kept_offsets.size)
        return find_by_kept_offsets(file, kept_offsets, offset, unit);
    size_t count = usp_vector_count_up_to(&file->units, offset);
    *unit = count ? usp_dwarf_file_unit(file, count - 1) : NULL;
    if (file->lacks_units && (!*unit || offset >= (*unit)->unit.end))
        file->owner->has_given_up = true;
    return count == 0 || *unit;
}
