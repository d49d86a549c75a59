#include "unwind/walker_cache.h"

void usp_walker_cache_init(usp_walker_cache *cache) {
    uint8_t *room = (uint8_t *)cache->room;
    cache->entries = (usp_cache_entry *)(void *)(room + (0 - (uintptr_t)room) % USP_CACHE_LINE);
}

void usp_walker_cache_clear(usp_walker_cache *cache) {
    memset(cache->room, 0, sizeof cache->room);
    memset(cache->tags, 0, sizeof cache->tags);
    cache->last_tag = 0;
}

/* `way` counts from the first slot. */
static usp_cache_entry *other_slot(usp_walker_cache *cache, const usp_cache_entry *first,
                                   size_t way) {
    return &cache->entries[(size_t)(first - cache->entries) ^ way];
}

static usp_cache_entry *find_in_other_ways(usp_walker_cache *cache, const usp_cache_entry *first,
                                           uint64_t key) {
    usp_cache_entry *found = NULL;
    for (size_t way = 1; way < USP_CACHE_WAYS; way++) {
        usp_cache_entry *slot = other_slot(cache, first, way);
        found = slot->key == key ? slot : found;
    }
    return found;
}

bool usp_walker_cache_promote(usp_walker_cache *cache, uint64_t key,
                              usp_walker_counters *counters) {
    usp_cache_entry *first = usp_walker_cache_first_slot(cache, key);
    usp_cache_entry *found = find_in_other_ways(cache, first, key);
    if (found) {
        usp_cache_entry displaced = *first;
        *first = *found;
        *found = displaced;
    } else if (first->key == 0 || find_in_other_ways(cache, first, 0)) {
        counters->empty_misses++;
    } else {
        counters->full_misses++;
    }
    return found != NULL;
}

void usp_walker_cache_keep(usp_walker_cache *cache, uint64_t key, usp_packed_rule rule) {
    cache->kept_count++;
    usp_cache_entry *first = usp_walker_cache_first_slot(cache, key);
    if (first->key != 0 && first->key != key) {
        usp_cache_entry *empty = find_in_other_ways(cache, first, 0);
        size_t any_way = 1 + (size_t)cache->kept_count % (USP_CACHE_WAYS - 1);
        *(empty ? empty : other_slot(cache, first, any_way)) = *first;
    }
    *first = (usp_cache_entry){key, rule};
}
