/* A unit's line table, read on first use, with the paths of its files. */
#ifndef USP_SYMBOL_DWARF_UNIT_LINES_H
#define USP_SYMBOL_DWARF_UNIT_LINES_H

#include "format/dwarf/lines.h"
#include "symbol/dwarf/file.h"

typedef struct usp_dwarf_unit_lines {
    usp_dwarf_lines table;
    usp_lazy *paths; /* one for each file */
} usp_dwarf_unit_lines;

const usp_dwarf_unit_lines *usp_dwarf_unit_lines_of(usp_dwarf_open_unit *unit);
void usp_dwarf_unit_lines_destroy(usp_dwarf_unit_lines *lines, const usp_allocator *allocator);

/* Sets the symbol's file, line and column. */
bool usp_dwarf_place_symbol(const usp_dwarf_unit_lines *lines, usp_dwarf_position position,
                            const usp_allocator *allocator, usp_symbol *symbol);

#endif
