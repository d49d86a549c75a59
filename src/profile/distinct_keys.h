/* Numbers the distinct keys of a tally's tree, so that only those need sorting and naming. Its
 * memory serves one tally after another. Start one with its allocator set. */
#ifndef USP_PROFILE_DISTINCT_KEYS_H
#define USP_PROFILE_DISTINCT_KEYS_H

#include "profile/call_tree.h"

typedef struct usp_distinct_keys {
    const usp_allocator *allocator;
    USP_VECTOR(uint64_t) list; /* each key above its number, in the order of the nodes */
    /* A hash table of the same pairs, each plus 1. It is half the size of a usp_map, and so stays
     * in the CPU's cache. */
    uint64_t *slots;
    unsigned slot_bits;
} usp_distinct_keys;

/* Refills `list`, and replaces each node's frame, which is a key, with that key's number. False
 * when memory runs out. */
bool usp_distinct_keys_number(usp_distinct_keys *keys, usp_call_tree *tree);
void usp_distinct_keys_deinit(usp_distinct_keys *keys);

#endif
