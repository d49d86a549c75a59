/* Symbolizes many offsets into one module at once. It works through them in order of address, and
 * demangles each name once. Only its results may be read by several threads. */
#ifndef USP_SYMBOL_BATCH_H
#define USP_SYMBOL_BATCH_H

#include "module/module.h"

#include <unspool/symbol.h>

typedef struct usp_symbol_batch usp_symbol_batch;

/* `flags` are those of usp_symbolizer_options; `wants_scopes` is as in a usp_symbol_query.
 * Borrows the module. NULL when memory runs out. */
usp_symbol_batch *usp_symbol_batch_create(usp_module *module, uint32_t flags, bool wants_scopes);
void usp_symbol_batch_destroy(usp_symbol_batch *batch);

/* Says that many offsets are coming, such as this one, so that another thread can open the module's
 * files meanwhile. The results of the latest run are no longer valid. */
void usp_symbol_batch_expect_many(usp_symbol_batch *batch, uint64_t offset);

/* False when memory runs out, and there are then no results. */
bool usp_symbol_batch_run(usp_symbol_batch *batch, const uint64_t *offsets, size_t count);

/* The calls at `offsets[index]`, innermost first. Valid until the next run. */
const usp_symbol *usp_symbol_batch_result(const usp_symbol_batch *batch, size_t index,
                                          size_t *count);

/* For a caller that reads all the results in order, and is now at `index`. They lie in another
 * order in memory, so this fetches the coming ones and their names. */
void usp_symbol_batch_prefetch(const usp_symbol_batch *batch, size_t index);

#endif
