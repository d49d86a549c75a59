#include "unwind/trampoline.h"

#include "machine/instruction.h"

static bool stands_at(const usp_trampoline *trampoline, const usp_memory *code, uint64_t pc) {
    uint8_t found[sizeof trampoline->code];
    return usp_memory_read(code, pc - trampoline->pc_offset, found, trampoline->size) &&
           memcmp(found, trampoline->code, trampoline->size) == 0;
}

/* Ordinary code can look the same from the pc on, but follows a call. USP_RULE_SIGNAL_FRAME says
 * that the pc is no return address, so that the frame is not named after the function before it. */
static bool start_coroutine(const usp_arch *arch, const usp_trampoline *trampoline,
                            const usp_memory *code, uint64_t pc, usp_rule *rule) {
    if (trampoline->pc_offset == 0 && usp_follows_call(arch, code, pc))
        return false;
    usp_rule_init_root(rule, arch);
    rule->flags |= USP_RULE_SIGNAL_FRAME;
    return true;
}

bool usp_trampoline_rule(const usp_arch *arch, const usp_memory *code, uint64_t pc, bool is_exact,
                         usp_rule *rule) {
    for (size_t i = 0; i < arch->trampoline_count; i++) {
        const usp_trampoline *trampoline = &arch->trampolines[i];
        bool is_coroutine = trampoline->context_offset == USP_NO_SIGNAL_CONTEXT;
        bool may_stand_here = is_coroutine ? !is_exact : is_exact || trampoline->pc_offset == 0;
        if (!may_stand_here || !stands_at(trampoline, code, pc))
            continue;
        if (is_coroutine)
            return start_coroutine(arch, trampoline, code, pc, rule);
        usp_rule_init(rule, usp_location_value(arch->sp, trampoline->context_offset));
        rule->flags = USP_RULE_SIGNAL_FRAME;
        for (size_t slot = 0; slot < arch->signal_context_count; slot++)
            if (arch->signal_context[slot] != USP_NO_REGISTER)
                usp_rule_set(rule, arch->signal_context[slot],
                             usp_location_saved(USP_BASE_CFA, (int32_t)slot * arch->word_size));
        return true;
    }
    return false;
}
