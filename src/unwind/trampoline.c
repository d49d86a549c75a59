#include "unwind/trampoline.h"

static bool stands_at(const usp_trampoline *trampoline, const usp_memory *code, uint64_t pc) {
    uint8_t found[sizeof trampoline->code];
    return usp_memory_read(code, pc - trampoline->pc_offset, found, trampoline->size) &&
           memcmp(found, trampoline->code, trampoline->size) == 0;
}

bool usp_trampoline_rule(const usp_arch *arch, const usp_memory *code, uint64_t pc, bool is_exact,
                         usp_rule *rule) {
    for (size_t i = 0; i < arch->trampoline_count; i++) {
        const usp_trampoline *trampoline = &arch->trampolines[i];
        if ((trampoline->pc_offset && !is_exact) || !stands_at(trampoline, code, pc))
            continue;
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
