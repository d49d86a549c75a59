#include "unwind/step.h"

#include "unwind/apply.h"
#include "unwind/descent.h"
#include "unwind/without_rule.h"

static uint64_t sp_of(const usp_walk_target *target, const usp_frame_state *state) {
    return state->registers.values[target->arch->sp];
}

static bool returns_to_code(const usp_walk_target *target, const usp_frame_state *caller) {
    return target->environment->may_return_to(target, caller->registers.values[target->arch->pc]);
}

static bool apply(const usp_walk_target *target, const usp_rule *rule, uint64_t bias,
                  usp_method method, const usp_frame_state *callee, usp_step *step) {
    step->callee_is_signal_frame = rule->flags & USP_RULE_SIGNAL_FRAME;
    step->caller.method = method;
    return usp_rule_apply(target, rule, bias, callee, &step->caller, &step->end);
}

/* When sp is uncertain, a rule that is based on sp still says where in the frame the frame record
 * lies. The frame pointer, which led here, points at that record. */
static bool rebase_on_frame_pointer(const usp_arch *arch, usp_rule *rule) {
    if (!usp_rule_describes(rule, arch->fp))
        return false;
    usp_location fp = rule->registers[arch->fp];
    usp_location pc = rule->registers[arch->pc];
    if (!usp_location_is(fp, USP_LOCATION_SAVED, USP_BASE_CFA) ||
        !usp_location_is(pc, USP_LOCATION_SAVED, USP_BASE_CFA) ||
        (int64_t)pc.offset - fp.offset != arch->word_size || fp.offset == INT32_MIN)
        return false;
    rule->cfa = usp_location_value(arch->fp, -fp.offset);
    return true;
}

/* A table makes sp uncertain only for a routine that has freed part of its caller's frame, as
 * Windows ARM64's cookie check does. That sp is the true one for after the call. */
static bool step_from_after_call(const usp_walk_target *target, const usp_frame_state *callee,
                                 usp_step *step) {
    usp_rule_lookup lookup;
    target->environment->look_up_rule(target, callee->registers.values[target->arch->pc], true,
                                      &lookup);
    step->end = USP_END_NO_RULE;
    return lookup.found.source &&
           apply(target, &lookup.found.rule, lookup.bias, lookup.found.method, callee, step);
}

static bool step_by_rule(const usp_walk_target *target, const usp_rule_lookup *lookup,
                         const usp_frame_state *callee, usp_step *step) {
    const usp_arch *arch = target->arch;
    const usp_rule *rule = &lookup->found.rule;
    bool needs_sp = !usp_location_is(rule->cfa, USP_LOCATION_VALUE, arch->fp);
    if (!callee->sp_is_uncertain || !needs_sp || usp_rule_is_root(rule, arch))
        return apply(target, rule, lookup->bias, lookup->found.method, callee, step);

    if (callee->method == USP_METHOD_TABLE)
        return step_from_after_call(target, callee, step);

    usp_rule rebased = *rule;
    step->end = USP_END_LOST_REGISTER;
    return rebase_on_frame_pointer(arch, &rebased) &&
           apply(target, &rebased, lookup->bias, USP_METHOD_FRAME_POINTER, callee, step);
}

/* Windows x64 points rbp into the middle of a frame, if anywhere. */
static bool chains_frame_pointers(const usp_walk_target *target) {
    bool is_windows_x64 = target->os == USP_OS_WINDOWS && target->arch == &usp_arch_x86_64;
    return target->arch->frame_record != USP_FRAME_RECORD_NONE && !is_windows_x64;
}

bool usp_frame_pointer_gives_sp(const usp_walk_target *target) {
    return chains_frame_pointers(target) &&
           (target->arch->frame_record == USP_FRAME_RECORD_AT_TOP || target->os == USP_OS_MACOS);
}

/* The frame pointer may hold anything, so the result must look right. Returns why it is refused, or
 * NULL. A refusal leaves `step->end` alone, unless the chain ends as a thread's does. */
static const char *step_by_frame_pointer(const usp_walk_target *target,
                                         const usp_rule_lookup *lookup,
                                         const usp_frame_state *callee, usp_step *step) {
    const usp_arch *arch = target->arch;
    uint64_t fp = callee->registers.values[arch->fp];
    if (!usp_registers_has(&callee->registers, arch->fp))
        return "its value was lost in a callee";
    if (fp < sp_of(target, callee) || fp % arch->word_size != 0)
        return "it does not point at a word above sp";
    if (target->environment->distrusts_frame_pointers &&
        fp - sp_of(target, callee) > USP_LARGEST_LIKELY_FRAME)
        return "it points too far above sp";

    usp_rule rule;
    usp_rule_init_frame_pointer(&rule, arch);
    if (!usp_frame_pointer_gives_sp(target))
        rule.flags = USP_RULE_SP_UNCERTAIN;
    usp_end end = USP_END_NO_RULE;
    uint64_t next_fp = 0;
    if (!usp_memory_read_uint(target->memory, fp, arch->word_size, &next_fp))
        return "it points at memory that is not at hand";
    if (!usp_rule_apply(target, &rule, 0, callee, &step->caller, &end)) {
        if (end == USP_END_ROOT && next_fp == 0 && callee->method == USP_METHOD_FRAME_POINTER)
            step->end = USP_END_ROOT;
        return "its frame record holds no return address";
    }

    /* Where the function saved the other registers is not known. */
    step->caller.registers.valid &= usp_bit(arch->pc) | usp_bit(arch->sp) | usp_bit(arch->fp);
    step->caller.method = USP_METHOD_FRAME_POINTER;
    /* Dumps do not list generated code, so there a plausible chain is all the evidence. */
    bool chain_goes_on = next_fp > fp && next_fp - fp < USP_LARGEST_LIKELY_FRAME;
    bool is_believed =
        returns_to_code(target, &step->caller) || (lookup->may_be_unlisted && chain_goes_on);
    return is_believed ? NULL : "its frame record does not lead to code";
}

/* Whether the frame pointer is worth trying after a step failed in this way. */
static bool may_follow_frame_pointer(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                     const usp_frame_state *callee, usp_end failure) {
    /* Where frame pointers are distrusted, they remain the only way through generated code, on from
     * a frame whose sp is unknown, and through code for Windows x86, which has no tables. */
    if (target->environment->distrusts_frame_pointers &&
        lookup->found.failure != USP_END_NO_MODULE && !callee->sp_is_uncertain &&
        target->os != USP_OS_WINDOWS)
        return false;
    if (failure == USP_END_NO_RULE || (!lookup->found.source && failure == lookup->found.failure))
        return true;
    /* After an overflow, sp is in the guard page and the frame may still be whole. */
    if (failure == USP_END_STACK_EXHAUSTED)
        return callee->is_exact && !usp_memory_holds(target->memory, sp_of(target, callee));
    return failure == USP_END_LOST_REGISTER;
}

/* The frame sizes that Windows x86 records are sometimes too small, which scanning can mend. */
bool usp_step_doubts_rule(const usp_walk_target *target, const usp_rule *rule) {
    return (rule->flags & USP_RULE_DOUBTFUL) ||
           (target->may_scan && (rule->flags & USP_RULE_AFTER_PARAMETERS));
}

/* Tests the outcome of a rule that may be wrong, and sets `step->end` if the test fails. */
static bool survives_doubt(const usp_walk_target *target, const usp_rule *rule,
                           const usp_frame_state *callee, bool is_taken, usp_step *step) {
    if (!usp_step_doubts_rule(target, rule))
        return is_taken;
    usp_instruction call;
    if (rule->flags & USP_RULE_DOUBTFUL) {
        if (is_taken && usp_find_call(target, &step->caller, &call) != USP_CALL_ABSENT)
            return true;
        if (is_taken || step->end != USP_END_LOST_REGISTER)
            step->end = USP_END_NO_RULE;
        return false;
    }
    if (is_taken && returns_to_code(target, &step->caller))
        return true;
    /* A return address of zero marks the root only if the frame pointer is zero too. */
    unsigned fp = target->arch->fp;
    bool has_fp = usp_registers_has(&callee->registers, fp) && callee->registers.values[fp] != 0;
    if (is_taken || (step->end == USP_END_ROOT && has_fp))
        step->end = USP_END_BAD_RULE;
    return false;
}

static bool may_be_leaf_without_file(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                     const usp_frame_state *callee) {
    return target->may_scan && target->environment->scan_for_skipped && callee->is_exact &&
           !lookup->found.source && lookup->found.failure == USP_END_NO_BINARY;
}

/* Tries the frame pointer and then scanning, when no rule leads to a caller. */
static usp_step_outcome fall_back(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                  const usp_frame_state *callee, bool is_partial,
                                  uint64_t scan_from, usp_step *step) {
    const char *refusal = NULL;
    if (!chains_frame_pointers(target))
        refusal = "frame pointers form no chain on this platform";
    else if (!may_follow_frame_pointer(target, lookup, callee, step->end))
        refusal = "the function has a rule, so it need not keep a frame pointer";
    else if (is_partial && !usp_registers_has(&callee->registers, target->arch->fp))
        return USP_STEP_NEEDS_ALL_REGISTERS;
    else
        refusal = step_by_frame_pointer(target, lookup, callee, step);
    if (!refusal && may_be_leaf_without_file(target, lookup, callee)) {
        if (is_partial)
            return USP_STEP_NEEDS_ALL_REGISTERS;
        if (target->environment->scan_for_skipped(target, callee, &step->caller)) {
            usp_note_attempt(target->attempts, USP_METHOD_FRAME_POINTER, NULL, "it skips a frame");
            usp_note_attempt(target->attempts, USP_METHOD_SCAN, NULL, NULL);
            return USP_STEP_TAKEN;
        }
    }
    bool is_root = step->end == USP_END_ROOT;
    usp_note_attempt(target->attempts, USP_METHOD_FRAME_POINTER, NULL, is_root ? NULL : refusal);
    if (!refusal)
        return USP_STEP_TAKEN;
    if (!target->may_scan || is_root)
        return USP_STEP_ENDED;
    if (is_partial)
        return USP_STEP_NEEDS_ALL_REGISTERS;
    bool is_found = target->environment->scan(target, callee, scan_from, &step->caller);
    usp_note_attempt(target->attempts, USP_METHOD_SCAN, NULL,
                     is_found ? NULL : "no word within reach looks like a return address");
    return is_found ? USP_STEP_TAKEN : USP_STEP_ENDED;
}

/* Notes the outcome of applying a rule. A rule that shows the root does not count as refused. */
static void note_rule(const usp_walk_target *target, usp_method method, const char *source,
                      bool is_taken, usp_end end) {
    static const char *const refusals[] = {
        [USP_END_STACK_EXHAUSTED] = "its rule reads memory that is not at hand",
        [USP_END_NO_RULE] = "its rule is in doubt, and does not lead to just after a call",
        [USP_END_BAD_RULE] = "its rule leads to an impossible frame",
        [USP_END_LOST_REGISTER] = "its rule needs a register whose value was lost in a callee",
    };
    if (target->attempts)
        usp_note_attempt(target->attempts, method, source,
                         is_taken || end >= USP_COUNT_OF(refusals) ? NULL : refusals[end]);
}

/* Ends the walk if the frame is in the code with which clone starts a thread, and is the
 * child's. */
static usp_step_outcome step_unless_new_thread(const usp_walk_target *target,
                                               usp_thread_start start,
                                               const usp_frame_state *callee, bool is_partial,
                                               usp_step *step) {
    unsigned result = target->arch->result_register;
    if (start == USP_NO_THREAD_START)
        return USP_STEP_TAKEN;
    if (start == USP_THREAD_START_IF_CHILD) {
        if (!usp_registers_has(&callee->registers, result))
            return is_partial ? USP_STEP_NEEDS_ALL_REGISTERS : USP_STEP_TAKEN;
        if (callee->registers.values[result] != 0)
            return USP_STEP_TAKEN;
    }
    usp_note_attempt(target->attempts, USP_METHOD_ANALYSIS, "start of a thread", NULL);
    step->end = USP_END_ROOT;
    return USP_STEP_ENDED;
}

/* A table may describe a new thread's first frame as if it were the parent's. Reading code for
 * every frame would be slow, so it is read only once a rule has led out of all code. */
static usp_thread_start check_for_thread_start(const usp_walk_target *target, const usp_rule *rule,
                                               const usp_frame_state *callee, bool is_taken,
                                               const usp_step *step) {
    if (rule->flags & USP_RULE_FOLLOWS_CLONE)
        return USP_THREAD_START_IF_CHILD;
    if (!target->environment->find_thread_start || !is_taken ||
        returns_to_code(target, &step->caller))
        return USP_NO_THREAD_START;
    return target->environment->find_thread_start(
        target, callee->registers.values[target->arch->pc], callee->is_exact);
}

/* `scan_from` is raised if the rule showed where the frame ends at the earliest. */
static usp_step_outcome try_rule(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                 const usp_frame_state *callee, bool is_partial,
                                 uint64_t *scan_from, usp_step *step) {
    const usp_rule *rule = &lookup->found.rule;
    bool is_taken = step_by_rule(target, lookup, callee, step);
    usp_thread_start start = check_for_thread_start(target, rule, callee, is_taken, step);
    usp_step_outcome outcome = step_unless_new_thread(target, start, callee, is_partial, step);
    if (outcome != USP_STEP_TAKEN)
        return outcome;
    if (!is_taken && step->end == USP_END_BAD_RULE &&
        usp_descend(target, lookup, callee, &step->caller)) {
        if (is_partial) /* a shortcut does not know which frames it has passed */
            return USP_STEP_NEEDS_ALL_REGISTERS;
        is_taken = usp_descent_is_to_new_stack(target->arch, callee, &step->caller);
    }
    bool is_believed = survives_doubt(target, rule, callee, is_taken, step);
    note_rule(target, lookup->found.method, lookup->found.source, is_believed, step->end);
    if (is_believed)
        return USP_STEP_TAKEN;
    if (is_taken && step->end == USP_END_BAD_RULE)
        *scan_from = sp_of(target, &step->caller);
    return USP_STEP_ENDED;
}

static usp_step_outcome try_memory(const usp_walk_target *target, const usp_rule_lookup *lookup,
                                   const usp_frame_state *callee, bool is_partial, usp_step *step) {
    usp_rule rule;
    if (!usp_rule_from_memory(target, callee, &rule))
        return usp_step_without_rule(target, lookup, callee, is_partial, &step->caller);
    bool is_taken = apply(target, &rule, 0, USP_METHOD_ANALYSIS, callee, step);
    const char *source =
        step->callee_is_signal_frame ? "trampoline" : "call through a null pointer";
    note_rule(target, USP_METHOD_ANALYSIS, source, is_taken, step->end);
    return is_taken ? USP_STEP_TAKEN : USP_STEP_ENDED;
}

usp_step_outcome usp_step_take(const usp_walk_target *target, const usp_rule_lookup *lookup,
                               const usp_frame_state *callee, bool is_partial, usp_step *step) {
    step->callee_is_signal_frame = false;
    step->end = lookup->found.failure;
    uint64_t scan_from = sp_of(target, callee);
    usp_step_outcome outcome = lookup->found.source
                                   ? try_rule(target, lookup, callee, is_partial, &scan_from, step)
                                   : try_memory(target, lookup, callee, is_partial, step);
    if (outcome == USP_STEP_ENDED && step->end != USP_END_ROOT) {
        if (is_partial && step->end == USP_END_LOST_REGISTER)
            return USP_STEP_NEEDS_ALL_REGISTERS;
        outcome = fall_back(target, lookup, callee, is_partial, scan_from, step);
    }
    if (outcome == USP_STEP_TAKEN)
        usp_note_run_of_frames(target->arch, callee, &step->caller);
    return outcome;
}
