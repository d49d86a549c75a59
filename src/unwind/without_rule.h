/* Steps through code that no file describes, by what the target's own memory and registers show:
 * signal trampolines, calls that went astray, and generated or unmatched code. Nothing here is
 * cached, since such code may change. */
#ifndef USP_UNWIND_WITHOUT_RULE_H
#define USP_UNWIND_WITHOUT_RULE_H

#include "machine/instruction.h"
#include "unwind/step.h"

typedef enum usp_call_site {
    USP_CALL_SITE_NONE,   /* the address follows no call, or is not in code */
    USP_CALL_SITE_UNSEEN, /* it is in code that we do not have */
    USP_CALL_SITE_FOUND,
} usp_call_site;

/* The call that a frame's pc returns from, in its module's file or else in the target's memory. */
usp_call_site usp_find_call_site(const usp_walk_target *target, const usp_frame_state *frame,
                                 usp_instruction *call);

/* For a null pc and for a signal trampoline. */
bool usp_rule_from_memory(const usp_walk_target *target, const usp_frame_state *callee,
                          usp_rule *rule);

/* Takes only a step that the caller's code bears out. `is_partial` is as for usp_step_take. */
usp_step_outcome usp_step_without_rule(const usp_walk_target *target, const usp_code_site *site,
                                       const usp_frame_state *callee, bool is_partial,
                                       usp_frame_state *caller);

#endif
