/* Which frames and stacks of a snapshot would read the same, so that they can be shown once. */
#ifndef USP_SNAPSHOT_LIKENESS_H
#define USP_SNAPSHOT_LIKENESS_H

#include "base/repetition.h"
#include "snapshot/stacks.h"

/* Each borrows the items of its argument. */
usp_sequence usp_sequence_of_frames(const usp_named_stack *stack);
usp_sequence usp_sequence_of_calls(const usp_interpreted_calls *calls);

/* A thread's place among the threads that have the same stack. */
typedef struct usp_twin {
    bool is_first;
    size_t next; /* the index of the next such thread, or USP_NO_THREAD */
} usp_twin;

/* One for each thread, for the caller to free. The crashed thread has no twins. NULL when memory
 * runs out. */
usp_twin *usp_find_twins(const usp_stacks *stacks, const usp_allocator *allocator);

#endif
