/* The addresses in a module that its own code calls directly. In a file with neither symbols nor
 * unwind tables, they are the only sure starts of functions. */
#ifndef USP_UNWIND_CALL_TARGETS_H
#define USP_UNWIND_CALL_TARGETS_H

#include "module/module.h"

/* The highest target from `lowest` to `address`, or 0 if there is none. Addresses are the file's
 * own. The first use reads all of the module's code. Thread-safe. */
uint64_t usp_last_call_target(usp_module *module, uint64_t lowest, uint64_t address);

#endif
