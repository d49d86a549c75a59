#include "runtime/wine/rules.h"

#include "runtime/ntdll.h"

/* Where the return address is saved, given the CFA: at rbp + 8, provided that Wine's mark,
 * 0xdeadbabe, is in its usual place. Otherwise the expression yields 0, which cannot be read. */
static const uint8_t callback_return_slot[] = {
    0x38, 0x1c, 0x06,             /* lit8, minus, deref */
    0x0c, 0xbe, 0xba, 0xad, 0xde, /* const4u */
    0x29, 0x76, 0x08, 0x1e,       /* eq, breg6 8, mul */
};

/* Wine 8 jumps to a window procedure from the Unix side of a system call, and leaves rbp pointing
 * at the frame that it left there. */
static void return_to_unix_side(usp_rule *rule) {
    static const uint8_t saved[] = {USP_X86_64_RBP,    USP_X86_64_RBX,    USP_X86_64_RSI,
                                    USP_X86_64_RDI,    USP_X86_64_R8 + 4, USP_X86_64_R8 + 5,
                                    USP_X86_64_R8 + 6, USP_X86_64_R8 + 7};
    const int32_t word = 8;
    usp_rule_init(rule, rule->cfa);
    rule->flags = USP_RULE_SIGNAL_FRAME;
    rule->expressions = callback_return_slot;
    usp_rule_set(rule, USP_X86_64_RIP,
                 (usp_location){.kind = USP_LOCATION_SAVED_EXPRESSION,
                                .expression_size = sizeof callback_return_slot});
    usp_rule_set(rule, USP_X86_64_RSP, usp_location_value(USP_X86_64_RBP, 2 * word));
    for (size_t i = 0; i < USP_COUNT_OF(saved); i++)
        usp_rule_set(rule, saved[i], usp_location_saved(USP_X86_64_RBP, -word * (int32_t)i));
}

static void rebase(usp_location *location, unsigned from, unsigned to, int32_t distance) {
    if (usp_location_is(*location, USP_LOCATION_SAVED, from) && location->offset >= 0 &&
        location->offset < INT32_MAX - distance)
        *location = usp_location_saved(to, location->offset + distance);
}

/* Wine 8's dispatcher for calls into Unix libraries describes its block of saved registers by rcx,
 * which no call preserves. At its call, sp is at that block, or on x86 just below it. */
static void amend_unix_call(const usp_arch *arch, usp_rule *rule) {
    const int32_t x86_argument_room = 16;
    bool is_x86 = arch == &usp_arch_x86;
    unsigned counter = is_x86 ? USP_X86_ECX : USP_X86_64_RCX;
    int32_t distance = is_x86 ? x86_argument_room : 0;
    if (!is_x86 && arch != &usp_arch_x86_64)
        return;
    rebase(&rule->cfa, counter, arch->sp, distance);
    for (unsigned i = 0; i < arch->register_count; i++)
        if (usp_rule_describes(rule, i))
            rebase(&rule->registers[i], counter, arch->sp, distance);
}

void usp_wine_amend_unix_rule(const usp_rule_query *query, usp_found_rule *found) {
    if (found->source && !query->is_exact && (found->rule.flags & USP_RULE_SIGNAL_FRAME))
        amend_unix_call(query->arch, &found->rule);
}

bool usp_wine_amend_windows_rule(const usp_rule_query *query, usp_found_rule *found) {
    const char *function = NULL;
    if (!usp_ntdll_find_function(query, &function))
        return false;
    if (usp_ntdll_is_function(function, "call_thread_func") || /* both are for x86 */
        usp_ntdll_is_function(function, "signal_start_thread")) {
        usp_ntdll_mark_thread_start(query, found);
    } else if (usp_ntdll_is_function(function, "KiUserCallbackDispatcher") && found->source &&
               query->arch == &usp_arch_x86_64 && !(found->rule.flags & USP_RULE_SIGNAL_FRAME)) {
        return_to_unix_side(&found->rule);
        found->source = "Wine's callback frame";
    }
    return true;
}
