/* What an ELF symbol table knows beside the names of functions. */
#ifndef USP_SYMBOL_ELF_SYMBOLS_H
#define USP_SYMBOL_ELF_SYMBOLS_H

#include "module/module.h"

/* Sets `*file` to the source file of a local function, or NULL. Without a line table, nothing else
 * tells static functions of one name apart. False when memory runs out. */
bool usp_file_of_symbol(usp_module *module, const usp_function_symbol *symbol, const char **file);

typedef struct usp_variable {
    const char *name;
    uint64_t start; /* an offset into the module */
    uint64_t size;
} usp_variable;

/* Finds the variable that holds `offset`. It is seldom asked, so it scans the tables and builds no
 * index. */
bool usp_find_variable(usp_module *module, uint64_t offset, usp_variable *found);

#endif
