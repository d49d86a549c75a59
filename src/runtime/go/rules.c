#include "runtime/go/rules.h"

/* mcall and morestack leave their goroutine for good: it may be running elsewhere by now. */
static bool starts_stack(const char *name) {
    static const char *const names[] = {"runtime.goexit", "runtime.rt0_go", "runtime.clone",
                                        "runtime.mcall", "runtime.morestack"};
    for (size_t i = 0; i < USP_COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* On x86_64 every frame starts with a frame record, which Go's CFI does not mention. */
static void restore_frame_pointer(const usp_arch *arch, usp_rule *rule) {
    const int32_t record_size = 2 * arch->word_size;
    if (!usp_rule_describes(rule, arch->fp) && rule->cfa.offset >= record_size &&
        usp_location_is(rule->cfa, USP_LOCATION_VALUE, arch->sp))
        usp_rule_set(rule, arch->fp, usp_location_saved(USP_BASE_CFA, -record_size));
}

/* Before Go 1.21, a prologue lowers sp one instruction before it saves the frame pointer. */
static bool has_just_lowered_sp(const usp_go_table *table, const usp_go_function *function,
                                uint64_t pc) {
    uint64_t first_change = UINT64_MAX;
    usp_go_value_at(table, function, USP_GO_FRAME_SIZE, function->start, &first_change);
    return pc == first_change;
}

/* sp may be on either stack, but the frame pointer stays on the caller's. */
static void cross_switch(const usp_rule_query *query, bool has_frame, usp_found_rule *found) {
    if (query->arch == &usp_arch_x86_64 && (has_frame || !query->is_exact)) {
        usp_rule_init_frame_pointer(&found->rule, query->arch);
        found->rule.flags |= USP_RULE_SWITCHES_STACKS;
        found->method = USP_METHOD_FRAME_POINTER;
        found->source = "Go's switch of stacks";
    } else if (query->is_exact) {
        found->rule.flags |= USP_RULE_DOUBTFUL;
    } else {
        found->source = NULL;
        found->failure = USP_END_NO_RULE;
    }
}

void usp_go_amend_rule(const usp_go_binary *go, const usp_rule_query *query,
                       usp_found_rule *found) {
    const usp_go_table *table = &go->table;
    uint64_t pc = go->binary->link_base + usp_query_address(query);
    size_t count = usp_go_count_entries_up_to(table, pc);
    usp_go_function function;
    if (count == 0 || count > table->function_count ||
        !usp_go_function_at(table, count - 1, &function) || !function.name)
        return;
    int32_t frame_size = usp_go_value_at(table, &function, USP_GO_FRAME_SIZE, pc, NULL);
    if (frame_size < 0) /* padding, or C code */
        return;

    bool has_record = frame_size > 0 && !has_just_lowered_sp(table, &function, pc);
    /* cgocallback builds a frame on the new stack that makes its table true. */
    bool switches = function.writes_sp && strcmp(function.name, "runtime.cgocallback") != 0;
    if (!query->is_exact && starts_stack(function.name)) {
        usp_rule_init_root(&found->rule, query->arch);
        found->source = "start of a Go stack";
    } else if (switches) {
        cross_switch(query, has_record, found);
    } else if (found->source && has_record && query->arch == &usp_arch_x86_64) {
        restore_frame_pointer(query->arch, &found->rule);
    }
}
