#include "symbol/dwarf/file.h"

#include "symbol/dwarf/functions.h"
#include "symbol/dwarf/related.h"
#include "symbol/dwarf/unit_lines.h"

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

static void destroy_ranges(usp_range_index *ranges, const usp_allocator *allocator) {
    if (ranges)
        usp_vector_deinit(allocator, ranges);
    usp_free(allocator, ranges);
}

/* NOLINTBEGIN(misc-no-recursion): the files that a file leads to lead to no others */
static void destroy_unit(usp_dwarf_open_unit *unit, const usp_allocator *allocator) {
    if (!unit)
        return;
    usp_dwarf_functions_destroy(usp_lazy_peek(&unit->outer_functions), allocator);
    usp_dwarf_functions_destroy(usp_lazy_peek(&unit->all_functions), allocator);
    usp_dwarf_open_unit *split = usp_lazy_peek(&unit->split);
    if (split && split != unit)
        usp_dwarf_file_destroy(split->file);
    usp_free(allocator, unit);
}

void usp_dwarf_file_destroy(usp_dwarf_file *file) {
    if (!file)
        return;
    const usp_allocator *allocator = file->owner->allocator;
    for (size_t i = 0; i < file->units.count; i++) {
        destroy_unit(usp_lazy_peek(&file->units.items[i].open_unit), allocator);
        destroy_table(usp_lazy_peek(&file->units.items[i].table), allocator);
    }
    for (size_t i = 0; i < USP_DEBUG_SECTION_COUNT; i++)
        usp_free(allocator, file->own_sections[i]);
    size_t position = 0;
    for (const usp_map_value *lines; (lines = usp_map_next(&file->line_tables, &position));)
        usp_dwarf_unit_lines_destroy(lines->pointer, allocator);
    usp_map_deinit(&file->line_tables);
    usp_mutex_deinit(&file->line_tables_lock);
    usp_vector_deinit(allocator, &file->units);
    usp_vector_deinit(allocator, &file->listed_ranges);
    destroy_ranges(usp_lazy_peek(&file->other_ranges), allocator);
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
    usp_note_symbol_problem(file->owner->module, &err);
}

bool usp_dwarf_file_may_read(usp_dwarf_file *file) {
    bool is_spent = usp_allowance_is_spent(&file->allowance);
    if (is_spent)
        usp_note_allowance_spent(file->owner->module, file->binary);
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

/* Several units can claim the one copy of a function that the linker kept, which is the first
 * unit's. A search prefers what was added last. */
static bool finish_unit_ranges(usp_dwarf_range_sink *sink) {
    usp_indexed_range *ranges = sink->index->items;
    for (size_t low = 0, high = sink->index->count; low + 1 < high; low++, high--) {
        usp_indexed_range swapped = ranges[low];
        ranges[low] = ranges[high - 1];
        ranges[high - 1] = swapped;
    }
    return !sink->is_out_of_memory && usp_range_index_finish(sink->index, sink->allocator);
}

static bool read_aranges(usp_dwarf_file *file) {
    usp_dwarf_range_sink sink = {.index = &file->listed_ranges,
                                 .allocator = file->owner->allocator};
    usp_cursor section = usp_dwarf_cursor(&file->sections, USP_DEBUG_ARANGES, 0);
    for (usp_dwarf_arange_set set; usp_dwarf_next_arange_set(&section, &set);) {
        size_t count = usp_vector_count_up_to(&file->units, set.unit_offset);
        if (count == 0 || file->units.items[count - 1].offset != set.unit_offset)
            continue;
        file->units.items[count - 1].is_in_aranges = true;
        usp_dwarf_add_arange_set(&sink, &file->sections, &set, (uint32_t)(count - 1));
    }
    return finish_unit_ranges(&sink);
}

usp_dwarf_file *usp_dwarf_file_open(usp_dwarf_owner *owner, const usp_binary *binary) {
    usp_dwarf_file *file = usp_dwarf_file_create(owner, binary);
    if (file && usp_dwarf_file_load(file, false) && usp_dwarf_open_supplement(file) &&
        usp_dwarf_file_list_units(file) && read_aranges(file))
        return file;
    usp_dwarf_file_destroy(file);
    return NULL;
}

static const usp_dwarf_abbreviations *table_of(usp_dwarf_file *file, size_t slot,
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
    open->table = table_of(file, slot, &open->unit);
    if (open->table) {
        usp_dwarf_unit_read_root(&open->unit, open->table);
        published = usp_lazy_publish(&file->units.items[slot].open_unit, open);
    }
    if (published != open)
        usp_free(allocator, open);
    return published;
}

static bool copy_ranges(usp_dwarf_range_sink *sink, const usp_range_index *from, size_t slot) {
    for (size_t i = 0; i < from->count && usp_dwarf_range_sink_spend(sink, USP_DWARF_RANGE_COST);
         i++)
        if (!usp_range_index_add(sink->index, sink->allocator, from->items[i].start,
                                 from->items[i].end, (uint32_t)slot))
            return false;
    return true;
}

/* A unit that does not say what it covers is placed by its lines, or else by its functions. */
static bool add_ranges_from_contents(usp_dwarf_range_sink *sink, usp_dwarf_file *file,
                                     size_t slot) {
    usp_dwarf_open_unit *unit = usp_dwarf_file_unit(file, slot);
    const usp_dwarf_unit_lines *lines = unit ? usp_dwarf_unit_lines_of(unit) : NULL;
    if (!lines)
        return false;
    if (lines->table.ranges.count)
        return copy_ranges(sink, &lines->table.ranges, slot);
    const usp_dwarf_functions *functions = usp_dwarf_functions_of(unit, true);
    return functions && copy_ranges(sink, &functions->ranges, slot);
}

/* A table that thousands of units share is worth compiling; a unit's own is not. */
static bool read_root(usp_dwarf_range_sink *sink, usp_dwarf_file *file, size_t slot,
                      usp_dwarf_unit *unit, usp_dwarf_entry *root) {
    usp_dwarf_abbreviations own = {0};
    const usp_dwarf_abbreviations *table = &own;
    if (file->units.items[slot].table_slot != slot)
        table = table_of(file, slot, unit);
    else if (!usp_dwarf_unit_read_root_abbreviation(unit, &own, sink->allocator))
        table = NULL;
    if (table)
        *root = usp_dwarf_unit_read_root(unit, table);
    usp_dwarf_range_sink_spend(sink, own.bytes_read);
    usp_dwarf_abbreviations_deinit(&own, sink->allocator);
    return table != NULL;
}

static bool add_ranges_of_unit(usp_dwarf_range_sink *sink, usp_dwarf_file *file, size_t slot) {
    usp_dwarf_unit unit;
    usp_dwarf_entry root;
    usp_dwarf_unit_read_header(&unit, &file->sections, file->units.items[slot].offset);
    if (!read_root(sink, file, slot, &unit, &root))
        return false;
    if (root.meanings[USP_DWARF_AT_HIGH_PC] || root.meanings[USP_DWARF_AT_RANGES]) {
        usp_dwarf_add_ranges(sink, &unit, &root, (uint32_t)slot);
        return true;
    }
    /* Units of types and dwz's partial units have no name, and borrow another unit's lines. */
    return !(unit.name || unit.split_name) || add_ranges_from_contents(sink, file, slot);
}

const usp_range_index *usp_dwarf_file_other_ranges(usp_dwarf_file *file) {
    const usp_allocator *allocator = file->owner->allocator;
    usp_range_index *published = usp_lazy_peek(&file->other_ranges);
    if (published)
        return published;
    usp_range_index *ranges = usp_alloc(allocator, 1, sizeof *ranges);
    /* This is done once, so it can have an allowance to itself. */
    usp_dwarf_range_sink sink = {ranges, allocator, .budget = file->allowance.total};
    bool has_memory = ranges != NULL;
    for (size_t i = 0; has_memory && sink.cost <= sink.budget && i < file->units.count; i++)
        if (file->units.items[i].may_have_code && !file->units.items[i].is_in_aranges)
            has_memory = add_ranges_of_unit(&sink, file, i);
    if (sink.cost > sink.budget)
        usp_note_allowance_spent(file->owner->module, file->binary);
    if (has_memory && finish_unit_ranges(&sink))
        published = usp_lazy_publish(&file->other_ranges, ranges);
    if (published != ranges)
        destroy_ranges(ranges, allocator);
    return published;
}
