/* The functions of the recursion that has overflowed a stack. */
#ifndef USP_SNAPSHOT_SIGNATURE_CYCLE_H
#define USP_SNAPSHOT_SIGNATURE_CYCLE_H

#include "snapshot/signature/calls.h"

enum { USP_MAX_CYCLE_NAMES = 3 };

typedef struct usp_cycle {
    /* The names that come first in the alphabet, so that they do not depend on where the stack ran
     * out. */
    const char *names[USP_MAX_CYCLE_NAMES];
    size_t name_count; /* 0 if there is no recursion */
    const usp_plain_call *innermost;
} usp_cycle;

/* Looks at the calls from `first` on. False when memory runs out. */
bool usp_find_cycle(const usp_plain_calls *calls, size_t first, usp_arena *arena, usp_cycle *cycle);

#endif
