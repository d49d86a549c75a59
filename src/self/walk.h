/* Walks this process's own stack. Async-signal-safe. */
#ifndef USP_SELF_WALK_H
#define USP_SELF_WALK_H

#include "machine/arch.h"

#include <unspool/walk.h>

/* Where a walk's first registers were taken. */
typedef enum usp_own_start {
    USP_START_IN_LIBRARY,  /* usp_own_registers: that function's frame is left out */
    USP_START_INTERRUPTED, /* an instruction that has yet to run */
    USP_START_WILD_JUMP,   /* an address that could not be fetched, so it has no frame */
} usp_own_start;

typedef struct usp_own_walk {
    const usp_registers *registers;
    usp_own_start start;
    usp_frame *frames;
    size_t frame_stride, capacity;

    size_t count; /* result */
    usp_end end;  /* result */
} usp_own_walk;

void usp_own_walk_run(usp_own_walk *walk);

static inline uint64_t usp_own_hash_add(uint64_t hash, uint64_t value) {
    return ((hash << 29 | hash >> 35) ^ value) * UINT64_C(0x9e3779b97f4a7c15);
}

enum { USP_MAX_EVIDENCE = 96 };

/* The words of the stack that have decided a walk. While they and the code stay as they are, a walk
 * from the same pc and sp gives the same frames. */
typedef struct usp_own_evidence {
    uintptr_t sp;
    size_t count;                      /* above USP_MAX_EVIDENCE if the words do not fit */
    uint16_t places[USP_MAX_EVIDENCE]; /* in words from sp */
    uintptr_t words[USP_MAX_EVIDENCE];
} usp_own_evidence;

/* Hashes with usp_own_hash_add, from 0, the pcs of the frames that a walk from USP_START_IN_LIBRARY
 * would give. It takes about 2 KiB of stack, since it follows only rules that earlier walks have
 * cached. False unless those lead to the root. `registers` lies in the frame that they were taken
 * in, so that they can be evidence too. */
bool usp_own_walk_hash(const usp_registers *registers, uint64_t *hash, usp_own_evidence *evidence);

#endif
