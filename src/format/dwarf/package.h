/* The index of a .dwp file, which says what parts of its sections belong to each split unit.
 * Specification: DWARF 5, section 7.3.5; and GNU's version 2 of it, for DWARF 4. */
#ifndef USP_FORMAT_DWARF_PACKAGE_H
#define USP_FORMAT_DWARF_PACKAGE_H

#include "format/dwarf/unit.h"

/* Narrows the package's `sections` to one unit's. False if `index`, which is .debug_cu_index,
 * lacks the unit or is damaged. */
bool usp_dwarf_package_select(usp_bytes index, uint64_t split_id, usp_dwarf_sections *sections);

#endif
