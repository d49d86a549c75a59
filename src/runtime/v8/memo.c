#include "runtime/v8/memo.h"

enum { ENTRY_COUNT = 1 << 14, MAX_KEPT_CALLS = 8 };

typedef struct usp_v8_memo_entry {
    usp_v8_memo_key key;
    uint32_t walk_count;
    uint32_t count; /* 0 in an unused entry */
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

bool usp_v8_memo_recall(const usp_v8_memo *memo, usp_v8_memo_key key, uint32_t greatest_age,
                        usp_v8_calls *calls) {
    const entry *found = memo->entries ? entry_for(memo, key) : NULL;
    if (!found || found->count == 0 || memcmp(&found->key, &key, sizeof key) != 0 ||
        memo->walk_count - found->walk_count > greatest_age)
        return false;
    calls->count = found->count;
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
    kept->key = key;
    kept->walk_count = memo->walk_count;
    kept->count = (uint32_t)calls->count;
    memcpy(kept->calls, calls->items, calls->count * sizeof *calls->items);
}
