/* A walker's cache of packed rules, by address. It has four ways, but the hot path looks only in a
 * key's first slot, as if it were direct-mapped. The other ways hold what that slot has lost. */
#ifndef USP_UNWIND_WALKER_CACHE_H
#define USP_UNWIND_WALKER_CACHE_H

#include "unwind/packed_rule.h"

enum {
    USP_CACHE_INDEX_BITS = 14,
    USP_CACHE_WAYS = 4,

    /* A cache key is the address, above a tag for the address space's generation and the CPU,
     * above a bit for an exact pc. Wider addresses take general steps. */
    USP_KEY_ADDRESS_SHIFT = 16,
    USP_KEY_ADDRESS_BITS = 64 - USP_KEY_ADDRESS_SHIFT,
    USP_KEY_EXACT = 1,
    USP_LAST_TAG = (1 << (USP_KEY_ADDRESS_SHIFT - 1)) - 1,

    USP_TAG_SLOTS = 512,
};

typedef struct usp_cache_entry {
    uint64_t key; /* 0 if empty: no tag is 0 */
    usp_packed_rule rule;
} usp_cache_entry;

typedef struct usp_walker_cache {
    usp_cache_entry *entries; /* in `room`, so that each set is one line of the CPU's cache */
    uint64_t kept_count;
    uint32_t last_tag;
    struct {
        uint64_t owner; /* a generation and a CPU */
        uint32_t tag;
    } tags[USP_TAG_SLOTS];
    usp_cache_entry room[(1 << USP_CACHE_INDEX_BITS) + USP_CACHE_WAYS];
} usp_walker_cache;

/* `cache` is all zero. */
void usp_walker_cache_init(usp_walker_cache *cache);
/* Forgets all rules and tags. */
void usp_walker_cache_clear(usp_walker_cache *cache);

/* 0 when the tags have run out. */
static inline uint32_t usp_walker_cache_tag(usp_walker_cache *cache, uint64_t generation,
                                            usp_cpu cpu) {
    uint64_t owner = generation << 8 | cpu;
    size_t slot = generation % USP_TAG_SLOTS;
    if (cache->tags[slot].owner != owner) {
        if (cache->last_tag == USP_LAST_TAG)
            return 0;
        cache->tags[slot].owner = owner;
        cache->tags[slot].tag = ++cache->last_tag;
    }
    return cache->tags[slot].tag;
}

/* The multiplier holds the golden ratio twice, to spread both the key's tag and its address. */
static inline usp_cache_entry *usp_walker_cache_first_slot(const usp_walker_cache *cache,
                                                           uint64_t key) {
    return &cache->entries[key * 0x9e379e3779b97f4b >> (64 - USP_CACHE_INDEX_BITS)];
}

/* For a key that is not in its first slot: moves it there from another way, or counts the miss. */
bool usp_walker_cache_promote(usp_walker_cache *cache, uint64_t key, usp_walker_counters *counters);

/* Puts the rule in its key's first slot. */
void usp_walker_cache_keep(usp_walker_cache *cache, uint64_t key, usp_packed_rule rule);

#endif
