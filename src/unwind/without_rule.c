#include "unwind/without_rule.h"

#include "unwind/apply.h"
#include "unwind/trampoline.h"

/* No system maps code this low, so a pc here came from a call through a null pointer. */
enum { NULL_PAGE_SIZE = 4096 };

static uint64_t pc_of(const usp_walk_target *target, const usp_frame_state *frame) {
    return frame->registers.values[target->arch->pc];
}

bool usp_rule_from_memory(const usp_walk_target *target, const usp_frame_state *callee,
                          usp_rule *rule) {
    uint64_t pc = pc_of(target, callee) & ~(uint64_t)target->arch->thumb_bit;
    if (callee->is_exact && pc < NULL_PAGE_SIZE) {
        usp_rule_init_leaf(rule, target->arch);
        rule->flags |= USP_RULE_ASSUMED; /* a jump or a return may have led here, not a call */
        return true;
    }
    return !callee->sp_is_uncertain &&
           usp_trampoline_rule(target->arch, target->code, pc, callee->is_exact, rule);
}

static bool apply(const usp_walk_target *target, const usp_rule *rule,
                  const usp_frame_state *callee, usp_frame_state *caller) {
    usp_end end = USP_END_NO_RULE;
    caller->method = USP_METHOD_ANALYSIS;
    return usp_rule_apply(target, rule, 0, callee, caller, &end);
}

/* Treats the frame as one that a call through a pointer has just entered. If that pointer still
 * holds the pc, nothing has run since: the pointer was wild, or its function is just starting. */
static usp_step_outcome undo_call(const usp_walk_target *target, const usp_frame_state *callee,
                                  bool is_partial, usp_frame_state *caller) {
    const usp_arch *arch = target->arch;
    usp_rule leaf;
    usp_rule_init_leaf(&leaf, arch);
    usp_instruction call;
    if (!apply(target, &leaf, callee, caller) ||
        usp_find_call(target, caller, &call) != USP_CALL_FOUND || call.is_direct ||
        call.effect_count != 1 || call.effects[0].base == USP_NO_REGISTER)
        return USP_STEP_ENDED;
    usp_effect source = call.effects[0];
    if (!usp_registers_has(&caller->registers, source.base))
        return is_partial ? USP_STEP_NEEDS_ALL_REGISTERS : USP_STEP_ENDED;
    uint64_t pointer = (caller->registers.values[source.base] + (uint64_t)source.amount) &
                       usp_arch_word_mask(arch);
    if (source.kind == USP_EFFECT_LOAD &&
        !usp_memory_read_uint(target->code, pointer, arch->word_size, &pointer))
        return USP_STEP_ENDED;
    return (pointer & target->pc_mask) == pc_of(target, callee) ? USP_STEP_TAKEN : USP_STEP_ENDED;
}

static usp_step_outcome note(const usp_walk_target *target, const char *source,
                             usp_step_outcome outcome, const char *refusal) {
    usp_note_attempt(target->attempts, USP_METHOD_ANALYSIS, source,
                     outcome == USP_STEP_TAKEN ? NULL : refusal);
    return outcome;
}

static usp_step_outcome analyse_memory(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                       const usp_frame_state *callee, bool is_partial,
                                       usp_frame_state *caller) {
    static const char source[] = "the target's memory";
    usp_rule rule;
    if (callee->sp_is_uncertain)
        return note(target, source, USP_STEP_ENDED, "sp is not known after a frame pointer");
    if (!target->environment->analyse_memory(target, lookup, callee, &rule))
        return note(target, source, USP_STEP_ENDED,
                    "it lacks the code, or the code gives no sure rule");
    if (is_partial)
        return USP_STEP_NEEDS_ALL_REGISTERS;
    usp_instruction call;
    bool is_taken = apply(target, &rule, callee, caller) &&
                    usp_find_call(target, caller, &call) != USP_CALL_ABSENT;
    return note(target, source, is_taken ? USP_STEP_TAKEN : USP_STEP_ENDED,
                "its rule does not lead to just after a call");
}

usp_step_outcome usp_step_without_rule(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                       const usp_frame_state *callee, bool is_partial,
                                       usp_frame_state *caller) {
    usp_step_outcome outcome = USP_STEP_ENDED;
    if (callee->is_exact)
        outcome = note(target, "undoing a call", undo_call(target, callee, is_partial, caller),
                       "the pc is not where a call through a pointer has just led");
    usp_end failure = lookup->found.failure;
    bool lacks_file = failure == USP_END_NO_BINARY || failure == USP_END_NO_MODULE;
    if (outcome != USP_STEP_ENDED || !lacks_file || !target->environment->analyse_memory)
        return outcome;
    return analyse_memory(target, lookup, callee, is_partial, caller);
}
