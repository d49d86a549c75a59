/* Many small allocations that never move and are freed together. Not thread-safe.
 * Start one as `(usp_arena){.allocator = allocator}`. */
#ifndef USP_BASE_ARENA_H
#define USP_BASE_ARENA_H

#include "base/alloc.h"

typedef struct usp_arena {
    const usp_allocator *allocator;
    struct usp_arena_block *newest;
    size_t used; /* of the newest block */
} usp_arena;

/* Aligned to 8 bytes, and not zeroed. NULL when memory runs out. */
void *usp_arena_alloc(usp_arena *arena, size_t count, size_t item_size);
/* A copy with a zero byte after it, so that it serves for strings too. */
void *usp_arena_copy(usp_arena *arena, const void *data, size_t size);

/* Forgets the contents, but keeps a block for reuse. */
void usp_arena_clear(usp_arena *arena);
void usp_arena_deinit(usp_arena *arena);

#endif
