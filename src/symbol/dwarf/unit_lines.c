#include "symbol/dwarf/unit_lines.h"

const usp_dwarf_unit_lines *usp_dwarf_unit_lines_of(usp_dwarf_open_unit *unit) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_dwarf_unit_lines *published = usp_lazy_peek(&unit->lines);
    if (published)
        return published;
    usp_dwarf_unit_lines *lines = usp_alloc(allocator, 1, sizeof *lines);
    if (lines && usp_dwarf_lines_read(&lines->table, &unit->unit, allocator))
        lines->paths = usp_alloc(allocator, lines->table.header.files.count, sizeof *lines->paths);
    if (lines && lines->paths)
        published = usp_lazy_publish(&unit->lines, lines);
    if (published != lines)
        usp_dwarf_unit_lines_destroy(lines, allocator);
    return published;
}

void usp_dwarf_unit_lines_destroy(usp_dwarf_unit_lines *lines, const usp_allocator *allocator) {
    if (!lines)
        return;
    for (size_t i = 0; lines->paths && i < lines->table.header.files.count; i++)
        usp_free(allocator, usp_lazy_peek(&lines->paths[i]));
    usp_free(allocator, (void *)lines->paths);
    usp_dwarf_lines_deinit(&lines->table, allocator);
    usp_free(allocator, lines);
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
