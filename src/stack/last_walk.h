/* The last walk of a thread whose runtime steps through its own frames. Such steps read the running
 * process, which is dear, and most of a stack is as it was one sample ago. So a walk ends at the
 * first frame whose registers, and all the stack above it, are unchanged, and takes the rest from
 * here. Not thread-safe. Starts as all zero. */
#ifndef USP_STACK_LAST_WALK_H
#define USP_STACK_LAST_WALK_H

#include "runtime/language.h"
#include "unwind/target.h"

/* A frame, with what a step has made of it. */
typedef struct usp_stepped_frame {
    usp_frame frame;
    uint64_t state_hash; /* of all that the step started from, but for memory */
    usp_frame_meaning meaning;
} usp_stepped_frame;

typedef struct usp_last_walk {
    uint64_t thread, time, generation;
    USP_VECTOR(usp_stepped_frame) frames; /* innermost first; empty if no walk is kept */
    USP_VECTOR(uint32_t) numbers;         /* the language frames that the meanings refer to */
    USP_VECTOR(uint8_t) stack;            /* from the innermost frame's sp to the outermost one's */
} usp_last_walk;

/* Compares a new walk with the last one, frame by frame. */
typedef struct usp_walk_comparison {
    const usp_last_walk *last;
    uint64_t unchanged_from; /* the lowest address above which the two stacks are the same */
    size_t index;            /* of the last walk's first frame that may still match */
} usp_walk_comparison;

void usp_last_walk_deinit(usp_last_walk *last, const usp_allocator *allocator);

uint64_t usp_hash_frame_state(const usp_frame_state *state);

/* `last` may be NULL. `walk` is yet to be run. `time` is in nanoseconds. */
usp_walk_comparison usp_last_walk_compare(const usp_last_walk *last, uint64_t thread, uint64_t time,
                                          const usp_walk *walk);

/* Call this for the new walk's frames in turn. If true, the last walk has the same frame at the
 * comparison's `index`, and all its callers after it. */
bool usp_walk_comparison_meets(usp_walk_comparison *comparison, uint64_t sp, uint64_t state_hash);

/* Replaces the last walk with `walk`, which has a hash and a meaning for each frame. A walk that is
 * not whole is not kept, since the next may do better; nor is one that there is no memory for. */
void usp_last_walk_keep(usp_last_walk *last, uint64_t thread, uint64_t time, const usp_walk *walk,
                        const uint64_t *state_hashes, const usp_frame_meaning *meanings,
                        const usp_language_stack *stack);

#endif
