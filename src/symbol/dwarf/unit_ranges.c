#include "symbol/dwarf/unit_ranges.h"

#include "format/dwarf/root.h"
#include "symbol/dwarf/functions.h"
#include "symbol/dwarf/unit_lines.h"

/* Several units can claim the one copy of a function that the linker kept, which is the first
 * unit's. A search prefers the range that was added last, so the ranges are reversed. */
static bool finish_unit_ranges(usp_dwarf_range_sink *sink) {
    usp_indexed_range *ranges = sink->index->items;
    for (size_t low = 0, high = sink->index->count; low + 1 < high; low++, high--) {
        usp_indexed_range swapped = ranges[low];
        ranges[low] = ranges[high - 1];
        ranges[high - 1] = swapped;
    }
    return !sink->is_out_of_memory && usp_range_index_finish(sink->index, sink->allocator);
}

bool usp_dwarf_file_read_aranges(usp_dwarf_file *file) {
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

/* Reads a unit's root entry. Abbreviations that thousands of units share are worth reading whole;
 * of a unit's own, only the root's is read. */
static bool read_root(usp_dwarf_range_sink *sink, usp_dwarf_file *file, size_t slot,
                      usp_dwarf_unit *unit, usp_dwarf_entry *root) {
    usp_dwarf_abbreviations own = {0};
    const usp_dwarf_abbreviations *table = &own;
    if (file->units.items[slot].table_slot != slot)
        table = usp_dwarf_file_abbreviations(file, slot, unit);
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
        usp_dwarf_file_note_allowance_spent(file);
    if (has_memory && finish_unit_ranges(&sink))
        published = usp_lazy_publish(&file->other_ranges, ranges);
    if (published != ranges)
        usp_dwarf_range_index_destroy(ranges, allocator);
    return published;
}
