/* A module's symbol table, gathered from all of its files. */
#ifndef USP_MODULE_MODULE_SYMBOLS_H
#define USP_MODULE_MODULE_SYMBOLS_H

#include "module/module.h"

/* Built on first use from the binary and its debug file. NULL when memory runs out. */
const usp_symbol_table *usp_module_symbol_table(usp_module *module);

/* A table that agrees with the whole one about `offset` and its neighbouring symbols, for a small
 * part of the cost. The result is usually `excerpt`, which starts as all zero and which the caller
 * deinitializes; else it is the whole table, or NULL when memory runs out. */
const usp_symbol_table *usp_module_symbols_around(usp_module *module, uint64_t offset,
                                                  usp_symbol_table *excerpt);

/* The same, but the module keeps the excerpts, and goes over to its whole table after a few. */
const usp_symbol_table *usp_module_symbols_for(usp_module *module, uint64_t offset);

#endif
