#include "runtime/go/rules.h"

#include "runtime/go/switches.h"

enum { AARCH64_STACK_ALIGNMENT = 16 };

static bool is_in_any(const usp_go_place *place, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (usp_go_place_is_in(place, names[i]))
            return true;
    return false;
}

/* mcall and morestack leave their goroutine for good: it may be running elsewhere by now. */
static bool starts_stack(const usp_go_place *place) {
    static const char *const names[] = {"runtime.goexit", "runtime.rt0_go", "runtime.clone",
                                        "runtime.mcall", "runtime.morestack"};
    return !place->query->is_exact && is_in_any(place, names, USP_COUNT_OF(names));
}

/* A signal handler makes it look as if the interrupted instruction had called one of the functions
 * listed here. */
static bool is_injected(const usp_go_place *place) {
    static const char *const names[] = {"runtime.sigpanic", "runtime.sigpanic0",
                                        "runtime.asyncPreempt", "runtime.debugCallV2"};
    return is_in_any(place, names, USP_COUNT_OF(names));
}

/* Where there is a link register, the signal handler has pushed that register to make room for the
 * return address. */
static void undo_injection(const usp_arch *arch, usp_rule *rule) {
    rule->flags |= USP_RULE_INJECTED_CALL;
    if (arch->link == USP_NO_REGISTER)
        return;
    int32_t pushed = arch == &usp_arch_aarch64 ? AARCH64_STACK_ALIGNMENT : arch->word_size;
    usp_rule_set(rule, arch->link, usp_location_saved(USP_BASE_CFA, 0));
    usp_rule_set(rule, arch->sp, usp_location_value(USP_BASE_CFA, pushed));
}

/* Analysis also shows where assembly has put the return address and the registers of C. The table
 * misses some ways of pushing, so a frame may be larger than it says, but never smaller. */
static bool analysis_knows_more(const usp_go_place *place, const usp_found_rule *found,
                                const usp_rule *by_size) {
    const usp_rule *rule = &found->rule;
    if (!found->source || (rule->flags & USP_RULE_DOUBTFUL) || is_injected(place))
        return false;
    return !usp_location_is(rule->cfa, USP_LOCATION_VALUE, place->query->arch->sp) ||
           rule->cfa.offset >= by_size->cfa.offset;
}

/* On aarch64, Go saves the frame pointer below sp, where a dump or sample may lack it. The frame's
 * size can stand in for the frame pointer from Go 1.18 on, where the table marks the functions
 * whose sizes are wrong. */
static void avoid_frame_pointer(const usp_go_place *place, const usp_rule *by_size,
                                usp_rule *rule) {
    const usp_arch *arch = place->query->arch;
    if (arch == &usp_arch_aarch64 && place->go->table.version >= USP_GO_1_18 &&
        usp_location_is(rule->cfa, USP_LOCATION_VALUE, arch->fp))
        rule->cfa = by_size->cfa;
}

usp_rule_sources usp_go_rule_sources(const usp_go_binary *go, const usp_rule_query *query) {
    usp_go_place place;
    if (!usp_go_find_place(go, query, &place))
        return USP_FROM_TABLES_AND_CODE;
    return place.is_assembly ? USP_FROM_CODE : USP_FROM_RUNTIME_ALONE;
}

void usp_go_amend_rule(const usp_go_binary *go, const usp_rule_query *query,
                       usp_found_rule *found) {
    usp_go_place place;
    bool is_signal_trampoline = found->source && (found->rule.flags & USP_RULE_SIGNAL_FRAME);
    if (is_signal_trampoline || !usp_go_find_place(go, query, &place))
        return;
    if (starts_stack(&place)) {
        usp_rule_init_root(&found->rule, query->arch);
        found->source = "start of a Go stack";
        return;
    }
    if (place.function.writes_sp) {
        usp_go_cross_switch(&place, found);
        return;
    }
    usp_rule by_size;
    usp_go_frame_rule(&place, usp_location_value(query->arch->sp, 0), &by_size);
    if (analysis_knows_more(&place, found, &by_size)) {
        avoid_frame_pointer(&place, &by_size, &found->rule);
        return;
    }
    if (is_injected(&place))
        undo_injection(query->arch, &by_size);
    found->rule = by_size;
    found->method = USP_METHOD_TABLE;
    found->source = "Go pclntab";
}
