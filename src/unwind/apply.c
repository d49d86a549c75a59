#include "unwind/apply.h"

#include "format/dwarf/expression.h"

enum { CPSR_THUMB = 1 << 5 };

static bool is_saved(usp_location location) {
    return location.kind == USP_LOCATION_SAVED || location.kind == USP_LOCATION_SAVED_EXPRESSION;
}

/* Gives a location's value or, if the value is saved in memory, its address. */
static usp_evaluation locate(const usp_expression_inputs *inputs, const usp_rule *rule,
                             usp_location location, uint64_t *result) {
    if (location.kind == USP_LOCATION_UNDEFINED)
        return USP_EVALUATION_LACKS_REGISTER;
    if (location.kind != USP_LOCATION_VALUE && location.kind != USP_LOCATION_SAVED) {
        usp_bytes code = {rule->expressions + location.offset, location.expression_size};
        return usp_expression_evaluate(code, inputs, result);
    }
    uint64_t base = 0;
    if (location.base == USP_BASE_CFA && inputs->cfa)
        base = *inputs->cfa;
    else if (location.base != USP_BASE_CFA && usp_registers_has(inputs->registers, location.base))
        base = inputs->registers->values[location.base];
    else
        return USP_EVALUATION_LACKS_REGISTER;
    *result = (base + (uint64_t)location.offset) & usp_arch_word_mask(inputs->arch);
    return USP_EVALUATED;
}

/* `slot` receives the address that a saved value was read from, or should have been. */
static usp_evaluation evaluate(const usp_expression_inputs *inputs, const usp_rule *rule,
                               usp_location location, uint64_t *value, uint64_t *slot) {
    *slot = UINT64_MAX;
    usp_evaluation outcome = locate(inputs, rule, location, value);
    if (outcome != USP_EVALUATED || !is_saved(location))
        return outcome;
    *slot = *value;
    return usp_memory_read_uint(inputs->memory, *slot, inputs->arch->word_size, value)
               ? USP_EVALUATED
               : USP_EVALUATION_LACKS_MEMORY;
}

static bool fail(usp_end reason, usp_end *end) {
    *end = reason;
    return false;
}

static bool check(usp_evaluation outcome, usp_end *end) {
    switch (outcome) {
    case USP_EVALUATED:
        return true;
    case USP_EVALUATION_LACKS_REGISTER:
        return fail(USP_END_LOST_REGISTER, end);
    case USP_EVALUATION_LACKS_MEMORY:
        return fail(USP_END_STACK_EXHAUSTED, end);
    default:
        return fail(USP_END_BAD_RULE, end);
    }
}

/* Restores all registers but the pc and sp. A register that cannot be read is marked as lost,
 * which ends the walk only if a later rule needs it. */
static void restore_others(const usp_expression_inputs *inputs, const usp_rule *rule,
                           usp_registers *restored) {
    const usp_arch *arch = inputs->arch;
    uint64_t sp = inputs->registers->values[arch->sp];
    bool knows_frame_size = usp_location_is(rule->cfa, USP_LOCATION_VALUE, arch->sp);
    uint64_t others = rule->described & ~usp_bit(arch->pc) & ~usp_bit(arch->sp);
    for (; others; others &= others - 1) {
        unsigned number = usp_lowest_bit(others);
        uint64_t value = 0;
        uint64_t slot = 0;
        if (evaluate(inputs, rule, rule->registers[number], &value, &slot) == USP_EVALUATED) {
            usp_registers_set(restored, number, value);
            continue;
        }
        /* A rule that is based on the frame pointer does not change as an epilogue pops. */
        bool was_popped = slot < sp && !knows_frame_size;
        if (!was_popped)
            restored->valid &= ~usp_bit(number);
    }
}

/* The stack grows down, so callers lie higher. Only a function whose return address is still in a
 * register can have no frame at all. */
static bool makes_progress(const usp_arch *arch, const usp_rule *rule,
                           const usp_frame_state *callee, uint64_t pc, uint64_t sp) {
    uint64_t old_pc = callee->registers.values[arch->pc];
    uint64_t old_sp = callee->registers.values[arch->sp];
    if (rule->flags & (USP_RULE_SIGNAL_FRAME | USP_RULE_SWITCHES_STACKS))
        return pc != old_pc || sp != old_sp;
    if (rule->flags & USP_RULE_BUILDS_CALLERS_FRAME)
        return callee->is_exact && pc != old_pc;
    if (sp != old_sp)
        return sp > old_sp;
    return rule->registers[arch->pc].kind == USP_LOCATION_VALUE &&
           (callee->is_exact || pc != old_pc);
}

bool usp_rule_apply(const usp_walk_target *target, const usp_rule *rule, uint64_t bias,
                    const usp_frame_state *callee, usp_frame_state *caller, usp_end *end) {
    const usp_arch *arch = target->arch;
    if (!usp_rule_describes(rule, arch->pc))
        return fail(USP_END_BAD_RULE, end);
    if (usp_rule_is_root(rule, arch))
        return fail(USP_END_ROOT, end);

    usp_expression_inputs inputs = {arch, &callee->registers, target->memory, bias, NULL};
    usp_registers adjusted;
    if (rule->flags & USP_RULE_AFTER_PARAMETERS) {
        adjusted = callee->registers;
        adjusted.values[arch->sp] += callee->callee_parameter_size;
        inputs.registers = &adjusted;
    }
    uint64_t cfa = 0;
    uint64_t pc = 0;
    uint64_t slot = 0;
    if (!check(evaluate(&inputs, rule, rule->cfa, &cfa, &slot), end))
        return false;
    if (rule->flags & USP_RULE_CFA_IS_SIZE)
        cfa = (cfa + callee->registers.values[arch->sp]) & usp_arch_word_mask(arch);
    inputs.cfa = &cfa;
    uint64_t sp = cfa;
    if (usp_rule_describes(rule, arch->sp) &&
        !check(evaluate(&inputs, rule, rule->registers[arch->sp], &sp, &slot), end))
        return false;
    bool is_signal_frame = rule->flags & USP_RULE_SIGNAL_FRAME;
    bool may_descend = is_signal_frame ||
                       (rule->flags & (USP_RULE_BUILDS_CALLERS_FRAME | USP_RULE_SWITCHES_STACKS));
    if (!may_descend && sp < callee->registers.values[arch->sp])
        return fail(USP_END_BAD_RULE, end);
    if (!check(evaluate(&inputs, rule, rule->registers[arch->pc], &pc, &slot), end))
        return false;
    pc &= target->pc_mask;

    uint64_t cpsr = 0;
    if (is_signal_frame && arch->thumb_bit && slot != UINT64_MAX &&
        usp_memory_read_uint(target->memory, slot + arch->word_size, arch->word_size, &cpsr))
        pc |= (cpsr & CPSR_THUMB) != 0;
    if (!makes_progress(arch, rule, callee, pc, sp))
        return fail(USP_END_BAD_RULE, end);
    if (pc == 0 && !is_signal_frame) /* an interrupted pc of 0 is a call through a null pointer */
        return fail(USP_END_ROOT, end);

    caller->registers = callee->registers;
    restore_others(&inputs, rule, &caller->registers);
    bool is_interrupted = is_signal_frame || (rule->flags & USP_RULE_INJECTED_CALL);
    if (!is_interrupted)
        caller->registers.valid &= ~usp_bit(arch->link);
    usp_registers_set(&caller->registers, arch->pc, pc);
    usp_registers_set(&caller->registers, arch->sp, sp);
    caller->is_exact = is_interrupted;
    caller->is_assumed = rule->flags & (USP_RULE_ASSUMED | USP_RULE_DOUBTFUL);
    caller->sp_is_uncertain = rule->flags & USP_RULE_SP_UNCERTAIN;
    caller->callee_parameter_size = rule->parameter_size;
    return true;
}
