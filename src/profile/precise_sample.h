/* A precise sample (Intel's PEBS, which perf uses by default) has the pc of an instruction that has
 * just run, but the other registers from after it. Walked as they are, a sample on a push, a call
 * or a return would read its return address from the wrong place. So the registers are first made
 * to agree with each other, and the sampled pc is put back into the finished walk. */
#ifndef USP_PROFILE_PRECISE_SAMPLE_H
#define USP_PROFILE_PRECISE_SAMPLE_H

#include "base/allowance.h"
#include "source/sample.h"

typedef struct usp_realignment {
    bool has_returned; /* so the walk starts in the caller of the sampled function */
    uint64_t caller;   /* the pc to show for that caller; 0 if it is not known */
} usp_realignment;

/* For a precise sample with a copy of its stack, before the walk and after it. */
usp_realignment usp_realign_registers(usp_thread_state *state, usp_allowance *analysis);
void usp_realign_walk(const usp_realignment *realignment, const usp_thread_state *state,
                      usp_walk *walk);

#endif
