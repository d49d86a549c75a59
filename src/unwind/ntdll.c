#include "unwind/ntdll.h"

/* Where the return address is saved, given the CFA: at rbp + 8, provided that Wine's mark,
 * 0xdeadbabe, is in its usual place; else at 0, which cannot be read. */
static const uint8_t callback_return_slot[] = {
    0x38, 0x1c, 0x06,             /* lit8, minus, deref */
    0x0c, 0xbe, 0xba, 0xad, 0xde, /* const4u */
    0x29, 0x76, 0x08, 0x1e,       /* eq, breg6 8, mul */
};

/* Without the decoration of a stdcall function. */
static bool is_named(const char *symbol, const char *name) {
    symbol += symbol[0] == '_';
    size_t length = strlen(name);
    return strncmp(symbol, name, length) == 0 && (!symbol[length] || symbol[length] == '@');
}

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

void usp_ntdll_amend_rule(const usp_rule_query *query, usp_found_rule *found) {
    if (strcmp(usp_module_name(query->module), "ntdll.dll") != 0)
        return;
    const usp_symbol_table *table = usp_module_symbol_table(query->module);
    usp_function_symbol function;
    if (!table || !usp_symbol_table_find(table, usp_query_address(query), &function) ||
        !function.name)
        return;
    if (is_named(function.name, "LdrInitializeThunk") ||
        is_named(function.name, "RtlUserThreadStart") ||
        is_named(function.name, "call_thread_func")) {
        usp_rule_init_root(&found->rule, query->arch);
        found->source = "start of a thread";
    } else if (is_named(function.name, "KiUserCallbackDispatcher") && found->source &&
               query->arch == &usp_arch_x86_64 && !(found->rule.flags & USP_RULE_SIGNAL_FRAME)) {
        return_to_unix_side(&found->rule);
        found->source = "Wine's callback frame";
    }
}
