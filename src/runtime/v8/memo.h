/* Remembers the calls of frames by the words that tell a frame from all others, so that a frame
 * that is seen again costs no reading of the process. That also names frames whose objects have
 * moved since. The size is fixed, and newer entries displace older ones. Starts as all zero. */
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

void usp_v8_memo_deinit(usp_v8_memo *memo, const usp_allocator *allocator);

/* False unless the calls were kept at most `greatest_age` walks ago. V8 may use all of a key's
 * addresses again, though hardly soon. */
bool usp_v8_memo_recall(const usp_v8_memo *memo, usp_v8_memo_key key, uint32_t greatest_age,
                        usp_v8_calls *calls);

/* Keeps nothing if memory runs out, or the calls are unusually many. */
void usp_v8_memo_keep(usp_v8_memo *memo, const usp_allocator *allocator, usp_v8_memo_key key,
                      const usp_v8_calls *calls);

#endif
