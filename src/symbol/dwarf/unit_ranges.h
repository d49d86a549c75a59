/* Finds which addresses each unit of a file covers. */
#ifndef USP_SYMBOL_DWARF_UNIT_RANGES_H
#define USP_SYMBOL_DWARF_UNIT_RANGES_H

#include "symbol/dwarf/file.h"

/* Fills the file's `listed_ranges` from .debug_aranges. */
bool usp_dwarf_file_read_aranges(usp_dwarf_file *file);
/* The ranges of the units that .debug_aranges leaves out, found on first use. */
const usp_range_index *usp_dwarf_file_other_ranges(usp_dwarf_file *file);

#endif
