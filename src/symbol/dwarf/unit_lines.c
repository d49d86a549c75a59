#include "symbol/dwarf/unit_lines.h"

/* Takes over the table, even on failure. */
static usp_dwarf_unit_lines *with_paths(usp_dwarf_lines table, const usp_allocator *allocator) {
    usp_dwarf_unit_lines *lines = usp_alloc(allocator, 1, sizeof *lines);
    usp_lazy *paths = lines ? usp_alloc(allocator, table.header.files.count, sizeof *paths) : NULL;
    if (paths) {
        *lines = (usp_dwarf_unit_lines){table, paths};
        return lines;
    }
    usp_dwarf_lines_deinit(&table, allocator);
    usp_free(allocator, lines);
    return NULL;
}

static usp_dwarf_unit_lines *read_lines(const usp_dwarf_open_unit *unit) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_dwarf_lines table = {0};
    if (!usp_dwarf_file_may_read(unit->file) ||
        usp_dwarf_lines_read(&table, &unit->unit, allocator))
        return with_paths(table, allocator);
    usp_dwarf_lines_deinit(&table, allocator);
    return NULL;
}

static uint64_t cost_of(const usp_dwarf_lines *table) {
    uint64_t kept =
        table->header.directories.count + table->header.files.count + table->notes.count;
    return table->header.table_size + kept * USP_DWARF_RANGE_COST;
}

/* Returns the file's line table for that key. If the file has none, it takes `offered`, which may
 * be NULL. */
static usp_dwarf_unit_lines *share(usp_dwarf_file *file, uint64_t key,
                                   usp_dwarf_unit_lines *offered) {
    usp_mutex_lock(&file->line_tables_lock);
    usp_map_value *known = usp_map_insert(&file->line_tables, key);
    if (known && !known->pointer && offered) {
        known->pointer = offered;
        usp_allowance_spend(&file->allowance, cost_of(&offered->table));
    }
    usp_dwarf_unit_lines *lines = known ? known->pointer : NULL;
    usp_mutex_unlock(&file->line_tables_lock);
    return lines;
}

/* Units that went through an assembler together, as after LTO, have one table between them. */
static uint64_t key_of(const usp_dwarf_unit *unit) {
    const uint64_t inputs[] = {unit->lines_offset, (uintptr_t)unit->directory,
                               unit->encoding.address_size};
    return usp_hash_bytes(inputs, sizeof inputs);
}

static usp_dwarf_unit_lines *offer(usp_dwarf_open_unit *unit, usp_dwarf_unit_lines *built) {
    usp_dwarf_unit_lines *lines = share(unit->file, key_of(&unit->unit), built);
    if (lines != built)
        usp_dwarf_unit_lines_destroy(built, unit->file->owner->allocator);
    return lines;
}

const usp_dwarf_unit_lines *usp_dwarf_unit_lines_of(usp_dwarf_open_unit *unit) {
    usp_dwarf_unit_lines *lines = usp_lazy_peek(&unit->lines);
    if (lines)
        return lines;
    lines = share(unit->file, key_of(&unit->unit), NULL);
    if (!lines)
        lines = offer(unit, read_lines(unit));
    return lines ? usp_lazy_publish(&unit->lines, lines) : NULL;
}

void usp_dwarf_unit_adopt_lines(usp_dwarf_open_unit *unit, usp_dwarf_lines table) {
    offer(unit, with_paths(table, unit->file->owner->allocator));
}

bool usp_dwarf_place_symbol(const usp_dwarf_unit_lines *lines, usp_dwarf_position position,
                            const usp_allocator *allocator, usp_symbol *symbol) {
    const usp_dwarf_line_header *header = &lines->table.header;
    symbol->line = position.line;
    symbol->column = position.column;
    if (position.file >= header->files.count || !header->files.items[position.file].name)
        return true;
    symbol->file = usp_lazy_peek(&lines->paths[position.file]);
    if (symbol->file)
        return true;
    char *path = usp_dwarf_join_path(header, &header->files.items[position.file], allocator);
    if (!path)
        return false;
    symbol->file = usp_lazy_publish(&lines->paths[position.file], path);
    if (symbol->file != path)
        usp_free(allocator, path);
    return true;
}
