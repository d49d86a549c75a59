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

#endif
