/* Steps to a caller that lies lower than its callee. That is usually the mark of a wrong rule, but
 * a function that runs its callee on another stack, as fibers and growing stacks do, has a true
 * rule that leads anywhere. A damaged chain of frames must still not take a walk round in circles.
 */
#ifndef USP_UNWIND_DESCENT_H
#define USP_UNWIND_DESCENT_H

#include "unwind/target.h"

/* Fills in `caller` if the rule leads to a lower stack, and to a return address there. */
bool usp_descend(const usp_walk_target *target, const usp_rule_lookup *lookup,
                 const usp_frame_state *callee, usp_frame_state *caller);

/* Whether a descent leads clear of the frames that the walk has just passed. */
bool usp_descent_is_to_new_stack(const usp_arch *arch, const usp_frame_state *callee,
                                 const usp_frame_state *caller);

/* Updates the caller's `run_start` and `descent_count`, which usp_descent_is_to_new_stack reads.
 * Call it after a step of any kind. */
void usp_note_run_of_frames(const usp_arch *arch, const usp_frame_state *callee,
                            usp_frame_state *caller);

#endif
