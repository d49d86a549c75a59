/* Settles a sample's user-space frames from what it has: a walk of its stack copy, the chain of
 * frame pointers that the kernel followed, or only its pc. */
#ifndef USP_PROFILE_USER_STACK_H
#define USP_PROFILE_USER_STACK_H

#include "profile/profile.h"
#include "source/sample.h"

/* Before the walk: gives the registers what perf leaves out of them. */
void usp_sample_complete_registers(usp_sample *sample);

/* `walk` has been run if the sample has registers, and is empty if not. Adds to its frames, and
 * returns why they end. */
unsigned usp_sample_settle_stack(const usp_sample *sample, usp_cpu machine, usp_walk *walk);

#endif
