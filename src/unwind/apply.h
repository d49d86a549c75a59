/* Applies one rule to one frame. Takes no locks and allocates nothing. */
#ifndef USP_UNWIND_APPLY_H
#define USP_UNWIND_APPLY_H

#include "unwind/target.h"

/* Fills all of `caller` but its method, or says why there is no caller. `bias` leads from the
 * addresses of the rule's file to the target's. */
bool usp_rule_apply(const usp_walk_target *target, const usp_rule *rule, uint64_t bias,
                    const usp_frame_state *callee, usp_frame_state *caller, usp_end *end);

#endif
