/* Numbers keys from 0 in the order in which they are met. Start one with its map's allocator. */
#ifndef USP_OUTPUT_NUMBERING_H
#define USP_OUTPUT_NUMBERING_H

#include "base/map.h"
#include "base/vector.h"

typedef struct usp_numbering {
    usp_map numbers; /* each plus 1 */
    USP_VECTOR(uint64_t) keys;
} usp_numbering;

/* False when memory runs out. */
static inline bool usp_numbering_add(usp_numbering *numbering, uint64_t key, uint32_t *number) {
    usp_map_value *value = usp_map_insert(&numbering->numbers, key);
    if (!value)
        return false;
    if (value->number == 0) {
        if (!usp_vector_push(numbering->numbers.allocator, &numbering->keys, key))
            return false;
        value->number = numbering->keys.count;
    }
    *number = (uint32_t)value->number - 1;
    return true;
}

/* The numbering can be used again afterwards. */
static inline void usp_numbering_deinit(usp_numbering *numbering) {
    usp_vector_deinit(numbering->numbers.allocator, &numbering->keys);
    usp_map_deinit(&numbering->numbers);
}

#endif
