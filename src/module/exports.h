/* Finds a module's functions and data by name, for runtimes that describe themselves through
 * symbols. Only ELF files are searched. Thread-safe. */
#ifndef USP_MODULE_EXPORTS_H
#define USP_MODULE_EXPORTS_H

#include "module/module.h"

typedef struct usp_definition {
    uint64_t offset, size; /* in the module */
    usp_bytes bytes;       /* as the file has them, before relocation; empty if it has none */
} usp_definition;

/* Asks the table that the loader uses, which is cheap enough to do for every module. */
bool usp_module_find_export(usp_module *module, const char *name, usp_definition *found);

/* The same, but then reads through the full symbol tables of the binary and of its debug file. */
bool usp_module_find_definition(usp_module *module, const char *name, usp_definition *found);

/* Whether the module takes a function or data of this name from another. It reads a whole table. */
bool usp_module_imports(usp_module *module, const char *name);

#endif
