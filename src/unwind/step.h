/* One step of a walk, with every method in its order: the rule, then what the target's own code
 * shows, then the frame pointer, then scanning. This defines what any walk yields; the fast paths
 * are shortcuts to the same result. It is async-signal-safe if the target's environment is. */
#ifndef USP_UNWIND_STEP_H
#define USP_UNWIND_STEP_H

#include "unwind/target.h"

typedef struct usp_step {
    usp_frame_state caller;      /* if taken */
    usp_end end;                 /* if ended */
    bool callee_is_signal_frame; /* so its pc is no return address */
} usp_step;

/* `lookup` is for the callee. `is_partial` says that the callee holds fewer registers than could be
 * known. Wherever the missing ones could change the outcome, the step then returns
 * USP_STEP_NEEDS_ALL_REGISTERS. */
usp_step_outcome usp_step_take(const usp_walk_target *target, const usp_rule_lookup *lookup,
                               const usp_frame_state *callee, bool is_partial, usp_step *step);

/* Whether a step tests the caller that this rule leads to, so that no shortcut may apply the rule.
 */
bool usp_step_doubts_rule(const usp_walk_target *target, const usp_rule *rule);

/* Whether frame pointers can be followed, and the caller's sp is just above each frame record. */
bool usp_frame_pointer_gives_sp(const usp_walk_target *target);

#endif
