#include "symbol/dwarf/indexes.h"

void usp_dwarf_functions_destroy(usp_dwarf_functions *functions, const usp_allocator *allocator) {
    if (!functions)
        return;
    for (size_t i = 0; i < functions->list.count; i++)
        usp_free(allocator, usp_lazy_peek(&functions->list.items[i].calls));
    usp_vector_deinit(allocator, &functions->list);
    usp_vector_deinit(allocator, &functions->ranges);
    usp_free(allocator, functions);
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

void usp_dwarf_range_index_destroy(usp_range_index *ranges, const usp_allocator *allocator) {
    if (ranges)
        usp_vector_deinit(allocator, ranges);
    usp_free(allocator, ranges);
}

/* NOLINTNEXTLINE(misc-no-recursion): scopes are indexed only to a fixed depth */
void usp_dwarf_scopes_destroy(usp_dwarf_scopes *scopes, const usp_allocator *allocator) {
    if (!scopes)
        return;
    for (size_t i = 0; i < scopes->count; i++)
        usp_dwarf_scopes_destroy(usp_lazy_peek(&scopes->items[i].inner_scopes), allocator);
    usp_vector_deinit(allocator, scopes);
    usp_free(allocator, scopes);
}
