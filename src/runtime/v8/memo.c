#include "runtime/v8/memo.h"

enum {
    ENTRY_COUNT = 1 << 14,
    MAX_KEPT_CALLS = 8,
    BRIEF_SHARE = 16,
    LONGEST_BRIEF_TRUST = 1024, /* walks */
};

typedef struct usp_v8_memo_entry {
    usp_v8_memo_key key;
    uint32_t first_walk; /* see usp_v8_calls */
    uint32_t last_walk;  /* the walk in which the calls were read */
    uint32_t count;      /* 0 in an unused entry */
    usp_v8_call calls[MAX_KEPT_CALLS];
} entry;

void usp_v8_memo_deinit(usp_v8_memo *memo, const usp_allocator *allocator) {
    usp_free(allocator, memo->entries);
}

static entry *entry_for(const usp_v8_memo *memo, usp_v8_memo_key key) {
    uint64_t hash = 0;
    for (size_t i = 0; i < USP_COUNT_OF(key.words); i++)
        hash = usp_hash_u64(hash ^ key.words[i]);
    return &memo->entries[hash % ENTRY_COUNT];
}

static bool has_key(const entry *candidate, usp_v8_memo_key key) {
    return candidate->count > 0 && memcmp(&candidate->key, &key, sizeof key) == 0;
}

static bool is_trusted(const usp_v8_memo *memo, const entry *found, usp_v8_trust trust) {
    uint32_t age = memo->walk_count - found->last_walk;
    uint32_t lifetime = found->last_walk - found->first_walk;
    if (trust == USP_V8_TRUST_BRIEFLY)
        return age <= usp_min(lifetime / BRIEF_SHARE, LONGEST_BRIEF_TRUST);
    return trust == USP_V8_TRUST_ALWAYS || age <= lifetime;
}

bool usp_v8_memo_recall(const usp_v8_memo *memo, usp_v8_memo_key key, usp_v8_trust trust,
                        usp_v8_calls *calls) {
    const entry *found = memo->entries ? entry_for(memo, key) : NULL;
    if (!found || !has_key(found, key) || !is_trusted(memo, found, trust))
        return false;
    calls->count = found->count;
    calls->first_walk = found->first_walk;
    memcpy(calls->items, found->calls, found->count * sizeof *found->calls);
    return true;
}

void usp_v8_memo_keep(usp_v8_memo *memo, const usp_allocator *allocator, usp_v8_memo_key key,
                      const usp_v8_calls *calls) {
    if (!memo->entries)
        memo->entries = usp_alloc(allocator, ENTRY_COUNT, sizeof *memo->entries);
    if (!memo->entries || calls->count > MAX_KEPT_CALLS)
        return;
    entry *kept = entry_for(memo, key);
    *kept = (entry){key, calls->first_walk, memo->walk_count, .count = (uint32_t)calls->count};
    memcpy(kept->calls, calls->items, calls->count * sizeof *calls->items);
}
