#include "unwind/descent.h"

#include "unwind/apply.h"

enum {
    MAX_DESCENTS = 64,
    /* A longer step may have been one to another stack, with a third stack in between. */
    LARGEST_ADJOINING_FRAME = 4096,
    /* Just below a stack's innermost frame lie the remains of calls that have returned. */
    SMALLEST_DESCENT = 1024,
};

static uint64_t sp_of(const usp_arch *arch, const usp_frame_state *state) {
    return state->registers.values[arch->sp];
}

static uint64_t run_start_of(const usp_arch *arch, const usp_frame_state *state) {
    return state->run_start ? state->run_start : sp_of(arch, state);
}

bool usp_descend(const usp_walk_target *target, const usp_rule_lookup *lookup,
                 const usp_frame_state *callee, usp_frame_state *caller) {
    const usp_arch *arch = target->arch;
    usp_rule rule = lookup->found.rule;
    bool stays_on_stack = usp_location_is(rule.cfa, USP_LOCATION_VALUE, arch->sp) &&
                          !usp_rule_describes(&rule, arch->sp);
    if (stays_on_stack || (rule.flags & USP_RULE_DOUBTFUL) || callee->sp_is_uncertain)
        return false;
    rule.flags |= USP_RULE_SWITCHES_STACKS;
    usp_end end = USP_END_BAD_RULE;
    usp_instruction call;
    return usp_rule_apply(target, &rule, lookup->bias, callee, caller, &end) &&
           sp_of(arch, caller) < sp_of(arch, callee) &&
           usp_find_call(target, caller, &call) != USP_CALL_ABSENT;
}

bool usp_descent_is_to_new_stack(const usp_arch *arch, const usp_frame_state *callee,
                                 const usp_frame_state *caller) {
    uint64_t start = run_start_of(arch, callee);
    return callee->descent_count < MAX_DESCENTS && start > SMALLEST_DESCENT &&
           sp_of(arch, caller) < start - SMALLEST_DESCENT;
}

void usp_note_run_of_frames(const usp_arch *arch, const usp_frame_state *callee,
                            usp_frame_state *caller) {
    bool descends = sp_of(arch, caller) < sp_of(arch, callee);
    bool adjoins = sp_of(arch, caller) - sp_of(arch, callee) <= LARGEST_ADJOINING_FRAME;
    caller->run_start = adjoins ? run_start_of(arch, callee) : 0;
    caller->descent_count = (uint8_t)usp_min(callee->descent_count + descends, MAX_DESCENTS);
}
