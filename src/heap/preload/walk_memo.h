/* Remembers recent walks by the words of the stack that decided them. Each step of a walk waits for
 * the one before, but those words can all be compared at once, which is several times as quick.
 * Threads share a memo without a lock. All zero is empty. */
#ifndef USP_HEAP_PRELOAD_WALK_MEMO_H
#define USP_HEAP_PRELOAD_WALK_MEMO_H

#include "self/walk.h"

#include <stdatomic.h>

enum { USP_MEMO_ROWS = 256, USP_MEMO_WAYS = 8 };

typedef struct usp_memo_entry {
    _Atomic uint32_t version; /* odd while the entry is being written */
    uint32_t generation;
    uint64_t hash;
    usp_own_evidence evidence;
} usp_memo_entry;

typedef struct usp_walk_memo {
    _Atomic uint64_t tags[USP_MEMO_ROWS][USP_MEMO_WAYS];
    _Atomic uint32_t turns[USP_MEMO_ROWS]; /* the ways of a row are replaced in turn */
    usp_memo_entry entries[USP_MEMO_ROWS][USP_MEMO_WAYS];
} usp_walk_memo;

/* Gives what usp_own_walk_hash gives. `hint` is any value that helps to tell stacks apart, and
 * `generation` changes whenever code may have been replaced. */
bool usp_memo_walk_hash(usp_walk_memo *memo, const usp_registers *registers, uintptr_t hint,
                        uint32_t generation, uint64_t *hash);

#endif
