/* The first thing that has cost a module's look-ups names or lines, such as damage, a missing .dwo
 * file or a limit. Thread-safe. */
#ifndef USP_SYMBOL_PROBLEM_H
#define USP_SYMBOL_PROBLEM_H

#include "module/module.h"

/* Borrowed from the module; NULL if there has been none so far. Opens nothing. */
const usp_error *usp_symbol_problem(usp_module *module);

void usp_note_symbol_problem(usp_module *module, const usp_error *err);
/* Notes that the usp_allowance for the file's debug data is spent. */
void usp_note_allowance_spent(usp_module *module, const usp_binary *file);

#endif
