/* Hashes this thread's language frames, by the usp_frame_chain that unspool has given it. */
#ifndef USP_HEAP_PRELOAD_CHAIN_H
#define USP_HEAP_PRELOAD_CHAIN_H

#include "heap/preload/state.h"

typedef struct usp_chain_hash {
    uint64_t hash;
    uint32_t frame_count;
} usp_chain_hash;

/* The result is all zero if the chain is no longer this thread's. */
usp_chain_hash usp_hash_own_chain(usp_watched_process *process);

#endif
