#include "symbol/dwarf/kept_index.h"

#include "os/workers.h"
#include "symbol/dwarf/functions.h"
#include "symbol/dwarf/unit_lines.h"
#include "symbol/dwarf/unit_ranges.h"

/* A table is this header, its ranges, and then the items that the ranges lead to. */
typedef struct table_header {
    uint64_t range_count, item_count;
    uint64_t detail; /* of functions, whether they are complete; of lines, the number of files */
} table_header;

_Static_assert(sizeof(usp_indexed_range) == 24 && sizeof(usp_dwarf_line_note) == 16,
               "these are stored, so a change to them needs a new version of the disk cache");

typedef struct builder {
    usp_dwarf_index_writer *writer;
    usp_dwarf_file *file;
    const usp_allocator *allocator;
    usp_map written; /* 1 + the position of a table, by its address, since units may share one */
    atomic_size_t units_taken;
} builder;

/* The slot of the unit that a look-up asks first, or USP_NO_OFFSET. */
static uint64_t first_claim(const usp_range_index *listed, const usp_range_index *others,
                            uint64_t address, uint64_t *valid_until) {
    usp_range_search search = usp_range_search_start(listed, address, valid_until);
    const usp_indexed_range *range = usp_range_search_next(&search);
    if (!range) {
        search = usp_range_search_start(others, address, valid_until);
        range = usp_range_search_next(&search);
    }
    return range ? range->value : USP_NO_OFFSET;
}

/* Until the tables are written, a home has its unit's slot in place of that unit's offset. */
static bool list_homes(builder *b) {
    const usp_range_index *others = usp_dwarf_file_other_ranges(b->file);
    if (!others)
        return false;
    uint64_t previous_slot = USP_NO_OFFSET;
    for (uint64_t address = 0, next = 0; address != UINT64_MAX; address = next) {
        next = UINT64_MAX;
        uint64_t slot = first_claim(&b->file->listed_ranges, others, address, &next);
        usp_dwarf_home home = {.start = address, .unit_offset = slot};
        if ((address == 0 || slot != previous_slot) &&
            !usp_vector_push(b->allocator, &b->writer->homes, home))
            return false;
        previous_slot = slot;
    }
    return true;
}

/* Builds in advance the tables that write_tables needs, and leaves it to that to report
 * failures. */
static void index_units(void *worker) {
    builder *b = *(builder **)worker;
    usp_dwarf_file *file = b->file;
    for (size_t i; (i = atomic_fetch_add(&b->units_taken, 1)) < file->units.count;) {
        usp_dwarf_open_unit *unit = usp_lazy_peek(&file->units.items[i].open_unit);
        if (unit && usp_dwarf_functions_of(unit, false))
            usp_dwarf_unit_lines_of(unit);
    }
}

static bool index_in_parallel(builder *b) {
    for (size_t i = 0; i < b->writer->homes.count; i++) {
        uint64_t slot = b->writer->homes.items[i].unit_offset;
        if (slot != USP_NO_OFFSET && !usp_dwarf_file_unit(b->file, (size_t)slot))
            return false;
    }
    builder *workers[USP_MAX_WORKERS];
    for (size_t i = 0; i < USP_MAX_WORKERS; i++)
        workers[i] = b;
    usp_run_workers(index_units, (void *)workers, usp_worker_count(), sizeof(builder *));
    return true;
}

static bool append(builder *b, const void *items, size_t count, size_t item_size) {
    return usp_vector_append(b->allocator, &b->writer->tables, items, count * item_size);
}

static bool append_start(builder *b, const usp_range_index *ranges, size_t item_count,
                         uint64_t detail) {
    table_header header = {ranges->count, item_count, detail};
    return append(b, &header, 1, sizeof header) &&
           append(b, ranges->items, ranges->count, sizeof *ranges->items);
}

static bool append_functions(builder *b, const void *table) {
    const usp_dwarf_functions *functions = table;
    if (!append_start(b, &functions->ranges, functions->list.count, functions->is_complete))
        return false;
    for (size_t i = 0; i < functions->list.count; i++)
        if (!append(b, &functions->list.items[i].entry, 1, sizeof(uint64_t)))
            return false;
    return true;
}

static bool append_lines(builder *b, const void *table) {
    const usp_dwarf_lines *lines = &((const usp_dwarf_unit_lines *)table)->table;
    return append_start(b, &lines->ranges, lines->notes.count, lines->header.files.count) &&
           append(b, lines->notes.items, lines->notes.count, sizeof *lines->notes.items);
}

static bool write_once(builder *b, const void *table, bool (*append_table)(builder *, const void *),
                       uint64_t *position) {
    usp_map_value *known = table ? usp_map_insert(&b->written, (uintptr_t)table) : NULL;
    if (!known)
        return false;
    bool is_new = known->number == 0;
    if (is_new)
        known->number = (uint64_t)b->writer->tables.count + 1;
    *position = known->number - 1;
    return !is_new || append_table(b, table);
}

static bool write_tables(builder *b) {
    for (size_t i = 0; i < b->writer->homes.count; i++) {
        usp_dwarf_home *home = &b->writer->homes.items[i];
        if (home->unit_offset == USP_NO_OFFSET)
            continue;
        usp_dwarf_open_unit *unit = usp_dwarf_file_unit(b->file, (size_t)home->unit_offset);
        home->unit_offset = unit->unit.offset;
        if (!write_once(b, usp_dwarf_functions_of(unit, false), append_functions,
                        &home->functions_at) ||
            !write_once(b, usp_dwarf_unit_lines_of(unit), append_lines, &home->lines_at))
            return false;
    }
    return true;
}

bool usp_dwarf_index_write(usp_dwarf_index_writer *writer, usp_dwarf_file *file) {
    const usp_allocator *allocator = file->owner->allocator;
    builder b = {writer, file, allocator, .written.allocator = allocator};
    bool is_written = list_homes(&b) && index_in_parallel(&b) && write_tables(&b);
    usp_map_deinit(&b.written);
    for (size_t i = 0; is_written && i < file->units.count; i++)
        is_written = usp_vector_push(allocator, &writer->unit_offsets, file->units.items[i].offset);
    return is_written;
}

usp_dwarf_kept_index usp_dwarf_index_written(const usp_dwarf_index_writer *writer) {
    usp_bytes homes = {(const uint8_t *)writer->homes.items,
                       writer->homes.count * sizeof *writer->homes.items};
    usp_bytes unit_offsets = {(const uint8_t *)writer->unit_offsets.items,
                              writer->unit_offsets.count * sizeof(uint64_t)};
    return (usp_dwarf_kept_index){homes, usp_buffer_bytes(&writer->tables), unit_offsets};
}

void usp_dwarf_index_writer_deinit(usp_dwarf_index_writer *writer, const usp_allocator *allocator) {
    usp_vector_deinit(allocator, &writer->homes);
    usp_vector_deinit(allocator, &writer->tables);
    usp_vector_deinit(allocator, &writer->unit_offsets);
}

bool usp_dwarf_index_find_home(usp_dwarf_kept_index index, uint64_t address, usp_dwarf_home *home) {
    size_t count = usp_sorted_count_up_to(index.homes.data, index.homes.size / sizeof *home,
                                          sizeof *home, address);
    if (count)
        memcpy(home, index.homes.data + (count - 1) * sizeof *home, sizeof *home);
    return count && home->unit_offset != USP_NO_OFFSET;
}

typedef struct stored_table {
    table_header header;
    usp_bytes ranges, items;
} stored_table;

/* False for an empty table too, which is then built as usual. */
static bool read_table(usp_bytes tables, uint64_t position, size_t item_size, stored_table *table) {
    usp_cursor c = usp_cursor_at("index", tables, position);
    usp_bytes header = usp_cursor_bytes(&c, sizeof table->header);
    if (!header.data)
        return false;
    memcpy(&table->header, header.data, header.size);
    table->ranges = usp_cursor_array(&c, table->header.range_count, sizeof(usp_indexed_range));
    table->items = usp_cursor_array(&c, table->header.item_count, item_size);
    return table->ranges.data && table->items.data && table->header.range_count < UINT32_MAX;
}

static bool restore_ranges(const stored_table *table, const usp_allocator *allocator,
                           usp_range_index *ranges) {
    size_t count = (size_t)table->header.range_count;
    if (!usp_vector_append(allocator, ranges, table->ranges.data, count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (ranges->items[i].value >= table->header.item_count || ranges->items[i].outlasted_by > i)
            return false;
    return true;
}

static void restore_functions(const stored_table *table, usp_dwarf_open_unit *unit) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_dwarf_functions *functions = usp_alloc(allocator, 1, sizeof *functions);
    size_t count = (size_t)table->header.item_count;
    if (!functions || !restore_ranges(table, allocator, &functions->ranges) ||
        !usp_vector_reserve(allocator, &functions->list, count)) {
        usp_dwarf_functions_destroy(functions, allocator);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t entry = usp_sorted_key(table->items.data, i, sizeof entry);
        functions->list.items[functions->list.count++] = (usp_dwarf_function){.entry = entry};
    }
    functions->is_complete = table->header.detail;
    usp_lazy_publish(&unit->outer_functions, functions);
}

/* A line program that defines files as it runs has more files than its header lists. Its table is
 * not restored, so that the program is run again. */
static void restore_lines(const stored_table *table, usp_dwarf_open_unit *unit) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_dwarf_lines lines = {0};
    size_t count = (size_t)table->header.item_count;
    if (usp_dwarf_line_header_read(&lines.header, &unit->unit, allocator) &&
        lines.header.program.size && lines.header.files.count == table->header.detail &&
        restore_ranges(table, allocator, &lines.ranges) &&
        usp_vector_append(allocator, &lines.notes, table->items.data, count))
        usp_dwarf_unit_adopt_lines(unit, lines);
    else
        usp_dwarf_lines_deinit(&lines, allocator);
}

void usp_dwarf_index_restore(usp_dwarf_kept_index index, usp_dwarf_home home,
                             usp_dwarf_open_unit *unit) {
    stored_table table;
    if (read_table(index.tables, home.functions_at, sizeof(uint64_t), &table))
        restore_functions(&table, unit);
    if (read_table(index.tables, home.lines_at, sizeof(usp_dwarf_line_note), &table))
        restore_lines(&table, unit);
}
