/* A module's symbol table, gathered from all of its files. */
#ifndef USP_MODULE_MODULE_SYMBOLS_H
#define USP_MODULE_MODULE_SYMBOLS_H

#include "module/module.h"

/* Built on first use from the binary and its debug file. NULL when memory runs out. */
const usp_symbol_table *usp_module_symbol_table(usp_module *module);

#endif
