#include "profile/distinct_keys.h"

enum { FIRST_SLOT_BITS = 10 };

/* The key's slot, or the free one where it belongs. */
static inline uint64_t *probe(uint64_t *slots, unsigned bits, uint32_t key) {
    size_t at = (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
    while (slots[at] >> 32 != key && slots[at])
        at = (at + 1) & (((size_t)1 << bits) - 1);
    return &slots[at];
}

static bool grow(usp_distinct_keys *keys) {
    unsigned bits = keys->slots ? keys->slot_bits + 1 : FIRST_SLOT_BITS;
    uint64_t *slots = usp_alloc(keys->allocator, (size_t)1 << bits, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < keys->list.count; i++)
        *probe(slots, bits, (uint32_t)(keys->list.items[i] >> 32)) = keys->list.items[i] + 1;
    usp_free(keys->allocator, keys->slots);
    keys->slots = slots;
    keys->slot_bits = bits;
    return true;
}

/* The table is kept at most half full. */
static bool add(usp_distinct_keys *keys, uint64_t *slot, uint32_t key) {
    uint64_t pair = (uint64_t)key << 32 | keys->list.count;
    *slot = pair + 1;
    return usp_vector_push(keys->allocator, &keys->list, pair) &&
           (keys->list.count >> (keys->slot_bits - 1) == 0 || grow(keys));
}

bool usp_distinct_keys_number(usp_distinct_keys *keys, usp_call_tree *tree) {
    keys->list.count = 0;
    if (keys->slots)
        memset(keys->slots, 0, sizeof *keys->slots << keys->slot_bits);
    else if (!grow(keys))
        return false;
    usp_call_node *nodes = tree->nodes.items;
    for (size_t i = 0, count = tree->nodes.count; i < count; i++) {
        uint64_t *slot = probe(keys->slots, keys->slot_bits, nodes[i].frame);
        uint32_t number = *slot ? (uint32_t)*slot - 1 : (uint32_t)keys->list.count;
        if (!*slot && !add(keys, slot, nodes[i].frame))
            return false;
        nodes[i].frame = number;
    }
    return true;
}

void usp_distinct_keys_deinit(usp_distinct_keys *keys) {
    usp_vector_deinit(keys->allocator, &keys->list);
    usp_free(keys->allocator, keys->slots);
    keys->slots = NULL;
}
