/* Functions that an ELF linker has folded into one, because their code is the same. They all keep
 * their symbols, but lines and inlined calls are those of one of them, whose name must be shown.
 * Their symbols look like aliases of a single function. Only the line tables tell them apart, since
 * linkers keep the lines of each folded function. */
#ifndef USP_SYMBOL_FOLDED_H
#define USP_SYMBOL_FOLDED_H

#include "module/symbol_query.h"

/* `symbol` is about to rename the outermost function of an answer from DWARF. If that function was
 * folded, this marks it, and replaces `symbol` by the function's own, or else by one with no name.
 * False when memory runs out. */
bool usp_folded_choose_symbol(usp_symbol_query *query, usp_function_symbol *symbol);

#endif
