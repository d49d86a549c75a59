#include "self/rule_cache.h"

_Static_assert(ATOMIC_LLONG_LOCK_FREE > 0, "a handler cannot take the lock of an emulated atomic");

usp_own_cache_set usp_own_cache[1 << USP_OWN_CACHE_INDEX_BITS];

static void store(usp_own_cache_entry *entry, uint64_t rule, uint64_t seal) {
    atomic_store_explicit(&entry->rule, rule, memory_order_relaxed);
    atomic_store_explicit(&entry->seal, seal, memory_order_relaxed);
}

void usp_own_cache_keep(uintptr_t pc, uint64_t key, usp_packed_rule rule) {
    usp_own_cache_entry *ways = usp_own_cache_ways(pc);
    uint64_t bits = 0;
    memcpy(&bits, &rule, sizeof bits);
    store(&ways[1], atomic_load_explicit(&ways[0].rule, memory_order_relaxed),
          atomic_load_explicit(&ways[0].seal, memory_order_relaxed));
    store(&ways[0], bits, usp_own_cache_seal(key, bits));
}
