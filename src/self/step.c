#include "self/step.h"

#include "machine/instruction.h"
#include "self/cpu.h"
#include "unwind/trampoline.h"

enum {
    /* How far apart two frame records may be for one to vouch for the other. */
    LARGEST_LIKELY_FRAME = 1 << 20,
};

static const usp_arch *const arch = &USP_OWN_ARCH;

bool usp_own_stack_cover(usp_own_stack *stack, uintptr_t address, size_t size) {
    if (address > UINTPTR_MAX - size - USP_PROBE_SIZE)
        return false;
    if (address >= stack->low && address + size <= stack->high)
        return true;
    if (stack->is_whole)
        return false;
    if (address < stack->low || address >= stack->high + USP_PROBE_SIZE)
        stack->low = stack->high = address - address % USP_PROBE_SIZE;
    for (; stack->high < address + size; stack->high += USP_PROBE_SIZE)
        if (!usp_own_page_is_readable(stack->high))
            return false;
    return true;
}

static bool read_stack(void *stack, uint64_t address, void *buffer, size_t size) {
    if (!usp_own_stack_cover(stack, (uintptr_t)address, size))
        return false;
    usp_own_copy(buffer, (uintptr_t)address, size);
    return true;
}

usp_rule_query usp_own_query(uintptr_t pc, bool is_exact) {
    bool is_thumb = pc & arch->thumb_bit;
    return (usp_rule_query){NULL, arch, pc - is_thumb, is_exact, is_thumb};
}

static uint64_t pc_of(const usp_frame_state *frame) {
    return frame->registers.values[arch->pc];
}

static bool follows_call(const usp_frame_state *caller) {
    return usp_follows_call(arch, &usp_own_memory, pc_of(caller));
}

static bool apply(const usp_walk_target *target, const usp_rule *rule, usp_method method,
                  const usp_frame_state *callee, usp_step *step) {
    step->callee_is_signal_frame = rule->flags & USP_RULE_SIGNAL_FRAME;
    step->caller.method = method;
    return usp_rule_apply(target, rule, 0, callee, &step->caller, &step->end);
}

static bool step_by_rule(const usp_walk_target *target, const usp_found_rule *found,
                         const usp_frame_state *callee, usp_step *step) {
    const usp_rule *rule = &found->rule;
    if (callee->sp_is_uncertain && !usp_rule_is_root(rule, arch) &&
        !usp_location_is(rule->cfa, USP_LOCATION_VALUE, arch->fp)) {
        step->end = USP_END_LOST_REGISTER;
        return false;
    }
    bool is_taken = apply(target, rule, found->method, callee, step);
    if (!(rule->flags & USP_RULE_DOUBTFUL) || (is_taken && follows_call(&step->caller)))
        return is_taken;
    if (is_taken || step->end != USP_END_LOST_REGISTER)
        step->end = USP_END_NO_RULE;
    return false;
}

/* For a signal trampoline, and for a call through a pointer to nothing. */
static bool make_rule_from_memory(const usp_frame_state *callee, usp_rule *rule) {
    uint64_t pc = pc_of(callee) & ~(uint64_t)arch->thumb_bit;
    uint8_t byte = 0;
    if (callee->is_exact && !usp_memory_read(&usp_own_memory, pc, &byte, 1)) {
        usp_rule_init_leaf(rule, arch);
        rule->flags |= USP_RULE_DOUBTFUL; /* a return may have led here too */
        return true;
    }
    return usp_trampoline_rule(arch, &usp_own_memory, pc, callee->is_exact, rule);
}

/* Compiled code has tables or can be analysed, and its frame pointer may be an ancestor's. Windows
 * is the exception: x86 has no tables there, and x64 no chain. */
static bool may_follow_frame_pointer(const usp_found_rule *found, const usp_frame_state *callee) {
    if (usp_own_os == USP_OS_WINDOWS)
        return arch->cpu != USP_CPU_X86_64;
    return arch->frame_record != USP_FRAME_RECORD_NONE &&
           (found->failure == USP_END_NO_MODULE || callee->sp_is_uncertain);
}

/* A failure leaves `step->end` alone, unless the chain ends as a thread's does. */
static bool step_by_frame_pointer(const usp_walk_target *target, const usp_frame_state *callee,
                                  usp_step *step) {
    uint64_t fp = callee->registers.values[arch->fp];
    if (!usp_registers_has(&callee->registers, arch->fp) || fp % arch->word_size != 0 ||
        fp - callee->registers.values[arch->sp] > LARGEST_LIKELY_FRAME)
        return false;
    usp_rule rule;
    usp_rule_init_frame_pointer(&rule, arch);
    if (arch->frame_record == USP_FRAME_RECORD_ANYWHERE)
        rule.flags = USP_RULE_SP_UNCERTAIN;
    usp_end end = USP_END_NO_RULE;
    if (!usp_rule_apply(target, &rule, 0, callee, &step->caller, &end)) {
        if (end == USP_END_ROOT && callee->method == USP_METHOD_FRAME_POINTER)
            step->end = USP_END_ROOT;
        return false;
    }
    step->caller.registers.valid &= usp_bit(arch->pc) | usp_bit(arch->sp) | usp_bit(arch->fp);
    step->caller.method = USP_METHOD_FRAME_POINTER;
    return follows_call(&step->caller);
}

usp_step_outcome usp_own_step_take(usp_own_stack *stack, const usp_found_rule *found,
                                   const usp_frame_state *callee, bool is_partial, usp_step *step) {
    usp_memory memory = {.read = read_stack, .context = stack};
    usp_walk_target target = {.arch = arch, .memory = &memory, .pc_mask = usp_own_pc_mask()};
    step->callee_is_signal_frame = false;
    step->end = found->failure;

    usp_found_rule from_memory;
    if (!found->source && make_rule_from_memory(callee, &from_memory.rule)) {
        from_memory.source = "the code in memory";
        from_memory.method = USP_METHOD_ANALYSIS;
        from_memory.failure = found->failure;
        found = &from_memory;
    }
    if (found->source && step_by_rule(&target, found, callee, step))
        return USP_STEP_TAKEN;
    if (step->end == USP_END_LOST_REGISTER && is_partial)
        return USP_STEP_NEEDS_ALL_REGISTERS;
    if (step->end == USP_END_ROOT || !may_follow_frame_pointer(found, callee))
        return USP_STEP_ENDED;
    return step_by_frame_pointer(&target, callee, step) ? USP_STEP_TAKEN : USP_STEP_ENDED;
}
