/* Remembers the calls of frames by a few words that tell a frame from others, so that a frame that
 * is seen again costs little or no reading of the process. The size is fixed, and newer entries
 * displace older ones. Starts as all zero. */
#ifndef USP_RUNTIME_V8_MEMO_H
#define USP_RUNTIME_V8_MEMO_H

#include "runtime/v8/functions.h"

typedef struct usp_v8_memo_key {
    uint64_t words[3];
} usp_v8_memo_key;

typedef struct usp_v8_memo {
    struct usp_v8_memo_entry *entries;
    uint32_t walk_count; /* the clock by which entries age */
} usp_v8_memo;

/* A program that makes and drops functions gets the same addresses again and again. So an entry
 * whose key is only addresses is trusted in proportion to how long its scripts have lived. */
typedef enum usp_v8_trust {
    USP_V8_TRUST_BRIEFLY, /* in place of reading the heap */
    USP_V8_TRUST_LONGER,  /* when the heap no longer tells */
    USP_V8_TRUST_ALWAYS,  /* the key is never used again */
} usp_v8_trust;

void usp_v8_memo_deinit(usp_v8_memo *memo, const usp_allocator *allocator);

bool usp_v8_memo_recall(const usp_v8_memo *memo, usp_v8_memo_key key, usp_v8_trust trust,
                        usp_v8_calls *calls);

/* Keeps nothing if memory runs out, or the calls are unusually many. */
void usp_v8_memo_keep(usp_v8_memo *memo, const usp_allocator *allocator, usp_v8_memo_key key,
                      const usp_v8_calls *calls);

#endif
