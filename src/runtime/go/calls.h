/* Names, lines and inlined calls from Go's pclntab, which a stripped Go program still has. */
#ifndef USP_RUNTIME_GO_CALLS_H
#define USP_RUNTIME_GO_CALLS_H

#include "format/golang/pclntab.h"
#include "module/symbol_query.h"

/* Appends the calls at a pc of `function`, whose inline tree is `tree`. The last is the function
 * itself, which has no offset yet. Lowers `*until`, if given, to the pc at which the answer may
 * change. False when memory runs out. */
bool usp_go_add_calls(usp_symbol_query *query, const usp_go_table *table,
                      const usp_go_function *function, usp_bytes tree, uint64_t pc,
                      uint64_t *until);

#endif
