/* A unit's line table, read on first use, with the paths of its files. */
#ifndef USP_SYMBOL_DWARF_UNIT_LINES_H
#define USP_SYMBOL_DWARF_UNIT_LINES_H

#include "symbol/dwarf/file.h"

const usp_dwarf_unit_lines *usp_dwarf_unit_lines_of(usp_dwarf_open_unit *unit);
/* Takes over a table that was made elsewhere, for a unit that has not read its own. */
void usp_dwarf_unit_adopt_lines(usp_dwarf_open_unit *unit, usp_dwarf_lines table);

/* Sets the symbol's file, line and column. */
bool usp_dwarf_place_symbol(const usp_dwarf_unit_lines *lines, usp_dwarf_position position,
                            const usp_allocator *allocator, usp_symbol *symbol);

#endif
