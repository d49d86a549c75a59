/* A hash map from any 64-bit key to a number or a pointer. Not thread-safe.
 * Start one as `(usp_map){.allocator = allocator}`. */
#ifndef USP_BASE_MAP_H
#define USP_BASE_MAP_H

#include "base/alloc.h"

typedef union usp_map_value {
    uint64_t number;
    void *pointer;
} usp_map_value;

typedef struct usp_map_slot {
    uint64_t key; /* 0 marks a free slot */
    usp_map_value value;
} usp_map_slot;

typedef struct usp_map {
    const usp_allocator *allocator;
    usp_map_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
    bool has_zero_key;
    usp_map_value zero_value;
} usp_map;

/* Spreads every bit of `value` over the result. */
static inline uint64_t usp_hash_u64(uint64_t value) {
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}

uint64_t usp_hash_bytes(const void *data, size_t size);

/* The values returned are valid until the map next changes. */

/* NULL if the key is absent. */
usp_map_value *usp_map_find(usp_map *map, uint64_t key);
/* Adds the key, with a value of 0, if it is absent. NULL when memory runs out. */
usp_map_value *usp_map_insert(usp_map *map, uint64_t key);
/* Visits every value, in no order: start `position` at 0. NULL after the last. */
usp_map_value *usp_map_next(usp_map *map, size_t *position);
/* The key of the value that usp_map_next has just returned, given the `position` that it left. */
static inline uint64_t usp_map_visited_key(const usp_map *map, size_t position) {
    return position <= map->capacity ? map->slots[position - 1].key : 0;
}

void usp_map_remove(usp_map *map, uint64_t key);
void usp_map_deinit(usp_map *map);

#endif
