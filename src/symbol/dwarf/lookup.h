/* Opens a file's DWARF, and finds the calls at its addresses. */
#ifndef USP_SYMBOL_DWARF_LOOKUP_H
#define USP_SYMBOL_DWARF_LOOKUP_H

#include "symbol/dwarf/file.h"

/* For a file with ordinary sections. Opens its supplement too. */
usp_dwarf_file *usp_dwarf_file_open(usp_dwarf_owner *owner, const usp_binary *binary);

/* Appends the calls at `address`, with function offsets that are addresses too, and lowers
 * `*valid_until`. */
bool usp_dwarf_file_lookup(usp_dwarf_file *file, usp_symbol_query *query, uint64_t address,
                           uint64_t *valid_until);

#endif
