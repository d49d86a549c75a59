#include "symbol/dwarf/unit_lines.h"

static usp_dwarf_unit_lines *read_lines(const usp_dwarf_open_unit *unit) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_dwarf_unit_lines *lines = usp_alloc(allocator, 1, sizeof *lines);
    if (lines && (!usp_dwarf_file_may_read(unit->file) ||
                  usp_dwarf_lines_read(&lines->table, &unit->unit, allocator)))
        lines->paths = usp_alloc(allocator, lines->table.header.files.count, sizeof *lines->paths);
    if (lines && lines->paths)
        return lines;
    usp_dwarf_unit_lines_destroy(lines, allocator);
    return NULL;
}

static uint64_t cost_of(const usp_dwarf_lines *table) {
    uint64_t kept =
        table->header.directories.count + table->header.files.count + table->notes.count;
    return table->header.table_size + kept * USP_DWARF_RANGE_COST;
}

/* Returns the file's table of that key, or NULL. If there is none, `offered` becomes it. */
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
const usp_dwarf_unit_lines *usp_dwarf_unit_lines_of(usp_dwarf_open_unit *unit) {
    usp_dwarf_unit_lines *lines = usp_lazy_peek(&unit->lines);
    if (lines)
        return lines;
    const uint64_t inputs[] = {unit->unit.lines_offset, (uintptr_t)unit->unit.directory,
                               unit->unit.encoding.address_size};
    uint64_t key = usp_hash_bytes(inputs, sizeof inputs);
    lines = share(unit->file, key, NULL);
    if (!lines) {
        usp_dwarf_unit_lines *built = read_lines(unit);
        lines = share(unit->file, key, built);
        if (lines != built)
            usp_dwarf_unit_lines_destroy(built, unit->file->owner->allocator);
    }
    return lines ? usp_lazy_publish(&unit->lines, lines) : NULL;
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
