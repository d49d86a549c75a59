/* Look-ups in one module that mostly come in order of address. This is a fast path: it equals
 * usp_symbol_query_run, but within a function of DWARF's it goes on from the previous answer. */
#ifndef USP_SYMBOL_TRAIL_H
#define USP_SYMBOL_TRAIL_H

#include "module/symbol_query.h"

typedef struct usp_symbol_trail usp_symbol_trail;

/* NULL when memory runs out. A trail serves one query, whose module and wishes stay the same. */
usp_symbol_trail *usp_symbol_trail_create(const usp_allocator *allocator);
void usp_symbol_trail_destroy(usp_symbol_trail *trail, const usp_allocator *allocator);

/* The caller must not change the query's symbols between calls. False when memory runs out. */
bool usp_symbol_trail_run(usp_symbol_trail *trail, usp_symbol_query *query);

#endif
