/* One general step through this process's own stack. Async-signal-safe. */
#ifndef USP_SELF_STEP_H
#define USP_SELF_STEP_H

#include "self/rules.h"
#include "unwind/step.h"

/* Makes `stack` reach over a range if that is readable. */
bool usp_own_stack_cover(usp_own_stack *stack, uintptr_t address, size_t size);

/* `pc` has its Thumb bit. */
usp_rule_query usp_own_query(uintptr_t pc, bool is_exact);

/* `found` is what usp_own_rule_find gave for the callee. `is_partial` is as for usp_step_take. */
usp_step_outcome usp_own_step_take(usp_own_stack *stack, const usp_found_rule *found,
                                   const usp_frame_state *callee, bool is_partial, usp_step *step);

#endif
