/* What an entry is called and where it is declared. An entry for code seldom says so itself, but
 * links to an abstract entry, which may link to a declaration in turn. */
#ifndef USP_SYMBOL_DWARF_DECLARATIONS_H
#define USP_SYMBOL_DWARF_DECLARATIONS_H

#include "symbol/dwarf/file.h"

typedef struct usp_dwarf_entry_place {
    usp_dwarf_open_unit *unit;
    uint64_t offset;
} usp_dwarf_entry_place;

typedef struct usp_dwarf_name {
    const char *text; /* NULL if there is none */
    bool is_linkage_name;
    usp_dwarf_entry_place declaration; /* the last entry that the links led to */
} usp_dwarf_name;

/* Finds the linkage name of `entry`, which was read from `place`, or failing that its plain name.
 */
bool usp_dwarf_find_name(usp_dwarf_entry_place place, const usp_dwarf_entry *entry,
                         usp_dwarf_name *name);

/* A line or column that is not known is 0, and such a file is UINT32_MAX. The file's number is that
 * of the entry's own unit. */
bool usp_dwarf_find_declared_position(usp_dwarf_entry_place place, usp_dwarf_position *position);

#endif
