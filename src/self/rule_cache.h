/* The packed rules of this process's code, shared by all threads and signal handlers without a
 * lock.
 *
 * An entry is two words: the rule, and a seal made from the rule and its key. Writers may race or
 * be interrupted between the two; the seal then fits neither, and the entry is a miss. The key of
 * code that can be unloaded includes its image's stamp, so nothing ever has to be flushed. */
#ifndef USP_SELF_RULE_CACHE_H
#define USP_SELF_RULE_CACHE_H

#include "unwind/packed_rule.h"

#include <stdatomic.h>

enum {
    USP_OWN_CACHE_SIZE = 1 << 13,
    USP_OWN_CACHE_WAYS = 2,
};

/* Each step waits for its rule, so the rule is as few instructions from the pc as can be: the low
 * bits are the index, with no hash, into an array of words. */
typedef struct usp_own_cache_words {
    _Atomic uint64_t rules[USP_OWN_CACHE_SIZE], seals[USP_OWN_CACHE_SIZE];
} usp_own_cache_words;

extern usp_own_cache_words usp_own_cache;

/* A count that code which sees every library being unloaded may start, and raise each time. The
 * count then stands in for the stamp of an image that has none, whose rules could otherwise not be
 * kept. */
extern _Atomic uint32_t usp_own_unload_epoch;

/* Way 0 has the latest entry, and way 1 the one that it displaced. Two pcs that share a slot
 * must agree on which way it is, or each would keep displacing the other. */
static inline size_t usp_own_cache_index(uintptr_t pc, size_t way) {
    return (pc & (USP_OWN_CACHE_SIZE - USP_OWN_CACHE_WAYS)) + way;
}

/* `stamp` is 0 for code that stays. */
static inline uint64_t usp_own_cache_key(uintptr_t pc, bool is_exact, uint64_t stamp) {
    return (is_exact ? ~(uint64_t)pc : pc) ^ stamp;
}

static inline uint64_t usp_own_cache_seal(uint64_t key, uint64_t rule) {
    return key ^ (rule * UINT64_C(0x9e3779b97f4a7c15));
}

/* An empty entry answers only for key 0, and then with USP_PACKED_GENERAL. */
static inline bool usp_own_cache_find(uintptr_t pc, uint64_t key, usp_packed_rule *rule) {
    for (size_t i = 0; i < USP_OWN_CACHE_WAYS; i++) {
        size_t index = usp_own_cache_index(pc, i);
        uint64_t bits = atomic_load_explicit(&usp_own_cache.rules[index], memory_order_relaxed);
        uint64_t seal = atomic_load_explicit(&usp_own_cache.seals[index], memory_order_relaxed);
        if (__builtin_expect(seal == usp_own_cache_seal(key, bits), true)) {
            memcpy(rule, &bits, sizeof bits);
            return true;
        }
    }
    return false;
}

void usp_own_cache_keep(uintptr_t pc, uint64_t key, usp_packed_rule rule);

#endif
