/* A unit's root entry, which holds what is needed to read the values of its other entries. */
#ifndef USP_FORMAT_DWARF_ROOT_H
#define USP_FORMAT_DWARF_ROOT_H

#include "format/dwarf/unit.h"

/* Fills a zeroed table with no more than the root entry needs. False when memory runs out. */
bool usp_dwarf_unit_read_root_abbreviation(const usp_dwarf_unit *unit,
                                           usp_dwarf_abbreviations *table,
                                           const usp_allocator *allocator);
/* Reads the root entry, which comes back empty if it is damaged, and completes the unit from it. */
usp_dwarf_entry usp_dwarf_unit_read_root(usp_dwarf_unit *unit,
                                         const usp_dwarf_abbreviations *table);

#endif
