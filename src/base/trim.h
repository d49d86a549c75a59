/* Trims vectors that are complete, and will be kept for long. */
#ifndef USP_BASE_TRIM_H
#define USP_BASE_TRIM_H

#include "base/vector.h"

/* Gives back the spare capacity, if the allocator will take it. */
#define usp_vector_trim(allocator, vector)                                                         \
    ((vector)->items =                                                                             \
         usp_trim_block(allocator, (vector)->items, (vector)->count, sizeof *(vector)->items),     \
     (vector)->capacity = (vector)->count)

static inline void *usp_trim_block(const usp_allocator *allocator, void *block, size_t count,
                                   size_t item_size) {
    void *trimmed = block ? usp_resize(allocator, block, count, item_size) : NULL;
    return trimmed ? trimmed : block;
}

#endif
