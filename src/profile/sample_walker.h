/* Makes stacks of the thread states in a batch of samples, from whatever each has: a copy of its
 * stack, the calls that the CPU remembers, the chain of frame pointers that the kernel followed, or
 * only its pc. Not thread-safe. */
#ifndef USP_PROFILE_SAMPLE_WALKER_H
#define USP_PROFILE_SAMPLE_WALKER_H

#include "profile/precise_sample.h"
#include "stack/builder.h"

typedef struct usp_sample_walker {
    usp_walker *walker;
    usp_frame *frames; /* room for the frames of each state */
    usp_walk walks[USP_SAMPLE_BATCH];
    usp_realignment realignments[USP_SAMPLE_BATCH]; /* for the walks of precise samples */
    size_t next_state, next_walk;
    usp_mixer mixer;
    usp_stack_builder builder;
} usp_sample_walker;

/* `walker` is zeroed. Deinitialise it after a failure too. */
usp_status usp_sample_walker_init(usp_sample_walker *walker, usp_context *context, usp_error *err);
void usp_sample_walker_deinit(usp_sample_walker *walker);

/* Walks up to USP_SAMPLE_BATCH states together, which is faster than one after another. */
usp_status usp_sample_walker_start(usp_sample_walker *walker, usp_thread_state *const *states,
                                   size_t count, usp_error *err);

/* Gives the stack of each of those states in turn. A stack is valid until the next call. False when
 * memory runs out. */
bool usp_sample_walker_next(usp_sample_walker *walker, const usp_thread_state *state, uint64_t time,
                            usp_stack *stack);

#endif
