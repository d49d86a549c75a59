/* Steps through code that no file describes, by what the target's own memory and registers show:
 * signal trampolines, calls that went astray, and generated or unmatched code. Nothing here is
 * cached, since such code may change. */
#ifndef USP_UNWIND_WITHOUT_RULE_H
#define USP_UNWIND_WITHOUT_RULE_H

#include "unwind/target.h"

/* Makes the rule for a null pc or a signal trampoline. */
bool usp_rule_from_memory(const usp_walk_target *target, const usp_frame_state *callee,
                          usp_rule *rule);

/* Takes only a step that the caller's code bears out. `is_partial` is as for usp_step_take. */
usp_step_outcome usp_step_without_rule(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                       const usp_frame_state *callee, bool is_partial,
                                       usp_frame_state *caller);

#endif
