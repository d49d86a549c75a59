#include "base/interner.h"

void usp_interner_init(usp_interner *interner, const usp_allocator *allocator) {
    *interner = (usp_interner){.arena.allocator = allocator, .ids.allocator = allocator};
}

void usp_interner_deinit(usp_interner *interner) {
    usp_vector_deinit(interner->arena.allocator, &interner->entries);
    usp_map_deinit(&interner->ids);
    usp_arena_deinit(&interner->arena);
}

bool usp_interner_add(usp_interner *interner, const void *data, size_t size, uint32_t *id) {
    /* Different bytes with one hash take consecutive keys. */
    uint64_t key = usp_hash_bytes(data, size);
    for (usp_map_value *known; (known = usp_map_find(&interner->ids, key)); key++) {
        usp_bytes entry = interner->entries.items[known->number];
        if (entry.size == size && (size == 0 || memcmp(entry.data, data, size) == 0)) {
            *id = (uint32_t)known->number;
            return true;
        }
    }
    size_t count = interner->entries.count;
    if (count == UINT32_MAX ||
        !usp_vector_reserve(interner->arena.allocator, &interner->entries, count + 1))
        return false;
    const uint8_t *copy = usp_arena_copy(&interner->arena, data, size);
    usp_map_value *added = copy ? usp_map_insert(&interner->ids, key) : NULL;
    if (!added)
        return false;
    added->number = count;
    interner->entries.items[interner->entries.count++] = (usp_bytes){copy, size};
    *id = (uint32_t)count;
    return true;
}
