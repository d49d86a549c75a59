/* The source files that an ELF symbol table names for its local symbols. Where there is no line
 * table, they are all that tells static functions of one name apart. */
#ifndef USP_SYMBOL_FILE_SYMBOLS_H
#define USP_SYMBOL_FILE_SYMBOLS_H

#include "module/module.h"

/* Sets `*file` to that of a symbol of the module's table, or NULL. False when memory runs out. */
bool usp_file_of_symbol(usp_module *module, const usp_function_symbol *symbol, const char **file);

#endif
