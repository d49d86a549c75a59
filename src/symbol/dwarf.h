/* What the DWARF source offers beside names. */
#ifndef USP_SYMBOL_DWARF_H
#define USP_SYMBOL_DWARF_H

#include "module/module.h"

/* The first thing that has cost a look-up names or lines so far, such as damage or a missing .dwo
 * file; or NULL. Borrowed from the module. */
const usp_error *usp_dwarf_problem(usp_module *module);

#endif
