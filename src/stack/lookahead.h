/* Looks a list of places up on another thread, a little ahead of a namer that is going through the
 * same list. Each answer is what the namer's own symbolizer would give. The namer's thread, which
 * alone calls these functions, makes some of the look-ups itself rather than wait. */
#ifndef USP_STACK_LOOKAHEAD_H
#define USP_STACK_LOOKAHEAD_H

#include "base/arena.h"
#include "base/vector.h"
#include "os/background.h"

#include <unspool/symbol.h>

enum { USP_LOOKAHEAD_BATCHES = 8 };

typedef struct usp_looked_up {
    usp_module *module; /* borrowed; NULL for an item that needs no look-up */
    uint64_t place;
    const usp_symbol *symbols; /* NULL if the look-up was not made, for want of memory */
    size_t count;
} usp_looked_up;

typedef struct usp_lookahead_batch {
    usp_job job;
    usp_symbolizer *symbolizer;
    usp_looked_up *items;
    size_t count;
    usp_arena answers;
} usp_lookahead_batch;

typedef struct usp_lookahead {
    const usp_allocator *allocator;
    usp_symbolizer *background_symbolizer, *own_symbolizer;
    USP_VECTOR(usp_looked_up) items;
    size_t taken_count, started_count;
    usp_background background;
    usp_lookahead_batch batches[USP_LOOKAHEAD_BATCHES];
} usp_lookahead;

/* `flags` are the symbolizer's. `ahead` must not move. Deinitialise it after a failure too. */
usp_status usp_lookahead_init(usp_lookahead *ahead, usp_context *context, uint32_t flags,
                              usp_error *err);
void usp_lookahead_deinit(usp_lookahead *ahead);

/* Add all items before taking any. False when memory runs out. */
static inline bool usp_lookahead_add(usp_lookahead *ahead, usp_module *module, uint64_t place) {
    return usp_vector_push(ahead->allocator, &ahead->items,
                           (usp_looked_up){.module = module, .place = place});
}

/* Waits for the next item, which is valid until the one after it is taken. */
const usp_looked_up *usp_lookahead_take(usp_lookahead *ahead);

/* Copies a symbol's function and file into an arena, and leaves its unit out. False when memory
 * runs out. */
bool usp_keep_symbol_text(usp_symbol *symbol, usp_arena *arena);

#endif
