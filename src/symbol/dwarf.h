/* DWARF as a source of names: from the module's debug file, or else through its debug map. */
#ifndef USP_SYMBOL_DWARF_H
#define USP_SYMBOL_DWARF_H

#include "symbol/source.h"

/* Finds whether the lines of more than one function start at an offset. The first call for a module
 * runs through all its line tables. False when memory runs out. */
bool usp_dwarf_find_shared_start(usp_module *module, uint64_t offset, bool *is_shared);

#endif
