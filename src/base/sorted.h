/* Arrays of any struct whose first member is a uint64_t key, such as the start of a range. */
#ifndef USP_BASE_SORTED_H
#define USP_BASE_SORTED_H

#include "base/alloc.h"
#include "base/bytes.h"

static inline uint64_t usp_sorted_key(const void *items, size_t index, size_t item_size) {
    uint64_t key = 0;
    memcpy(&key, (const uint8_t *)items + index * item_size, sizeof key);
    return key;
}

/* Stable, and in linear time. False, with the order unchanged, when memory runs out. */
bool usp_sort_by_key(const usp_allocator *allocator, void *items, size_t count, size_t item_size);

/* As usp_sort_by_key, for words that hold a 32-bit key above a 32-bit value. */
bool usp_sort_by_high_half(const usp_allocator *allocator, uint64_t *items, size_t count);

/* How many items have a key of at most `key`. The last of them is the range that may hold it. */
static inline size_t usp_sorted_count_up_to(const void *items, size_t count, size_t item_size,
                                            uint64_t key) {
    if (count == 0)
        return 0;
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        low = usp_sorted_key(items, low + half, item_size) <= key ? low + half : low;
        count -= half;
    }
    return low + (usp_sorted_key(items, low, item_size) <= key);
}

#define usp_vector_sort(allocator, vector)                                                         \
    usp_sort_by_key(allocator, (vector)->items, (vector)->count, sizeof *(vector)->items)
#define usp_vector_count_up_to(vector, key)                                                        \
    usp_sorted_count_up_to((vector)->items, (vector)->count, sizeof *(vector)->items, key)

#endif
