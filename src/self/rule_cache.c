#include "self/rule_cache.h"

_Static_assert(ATOMIC_LLONG_LOCK_FREE > 0, "a handler cannot take the lock of an emulated atomic");

usp_own_cache_words usp_own_cache;
_Atomic uint32_t usp_own_unload_epoch;

static void push(_Atomic uint64_t *words, uintptr_t pc, uint64_t word) {
    uint64_t displaced =
        atomic_exchange_explicit(&words[usp_own_cache_index(pc, 0)], word, memory_order_relaxed);
    atomic_store_explicit(&words[usp_own_cache_index(pc, 1)], displaced, memory_order_relaxed);
}

void usp_own_cache_keep(uintptr_t pc, uint64_t key, usp_packed_rule rule) {
    uint64_t bits = 0;
    memcpy(&bits, &rule, sizeof bits);
    push(usp_own_cache.rules, pc, bits);
    push(usp_own_cache.seals, pc, usp_own_cache_seal(key, bits));
}
