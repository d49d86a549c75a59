#include "unwind/code_rule.h"

#include "unwind/trampoline.h"

void usp_request_set_entry(usp_analysis_request *request, const usp_table_entry *entry,
                           uint64_t base) {
    if (!entry || !entry->end)
        return;
    request->entry = (usp_code_range){base + entry->start, base + entry->end};
    request->entry_starts_function = entry->coverage == USP_COVERS_BODY;
    request->seeks_only_epilogue = entry->coverage == USP_COVERS_ALL_BUT_EPILOGUES;
}

/* A function that has no frame makes no calls, so a return address into one was planted there, as a
 * trampoline's is. */
static bool returns_to_leaf(const usp_rule_query *query, const usp_rule *rule) {
    return !query->is_exact && usp_location_is(rule->cfa, USP_LOCATION_VALUE, query->arch->sp) &&
           rule->cfa.offset == (query->arch->link == USP_NO_REGISTER ? query->arch->word_size : 0);
}

/* Reading code costs a page fault, so look only where a trampoline can be. */
static bool may_be_trampoline(const usp_rule_query *query, const usp_table_entry *entry) {
    return !entry || entry->coverage == USP_COVERS_NOTHING || entry->may_span_functions ||
           query->pc >= entry->end || (entry->rule.flags & USP_RULE_SIGNAL_FRAME) ||
           returns_to_leaf(query, &entry->rule);
}

/* Whether the entry's rule holds without a look at the code. */
static bool is_conclusive(const usp_rule_query *query, const usp_table_entry *entry) {
    const usp_rule *rule = &entry->rule;
    if (entry->coverage == USP_COVERS_NOTHING)
        return false;
    if (entry->coverage == USP_COVERS_INSTRUCTION || usp_rule_is_root(rule, query->arch) ||
        (rule->flags & USP_RULE_SIGNAL_FRAME))
        return true;
    /* Sizes that leave out pushed arguments are only lower bounds. A function that has made a call
     * cannot have its return address in the link register still. */
    return !query->is_exact && !(rule->flags & USP_RULE_AFTER_PARAMETERS) &&
           !usp_location_is(rule->registers[query->arch->pc], USP_LOCATION_VALUE,
                            query->arch->link);
}

static bool is_same_location(usp_location a, usp_location b) {
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

/* Whether the code shows the frame that the table describes. */
static bool confirms(const usp_rule *analysed, const usp_rule *table,
                     const usp_analysis_request *request) {
    const usp_arch *arch = request->arch;
    if (analysed->cfa.base == table->cfa.base && !is_same_location(analysed->cfa, table->cfa))
        return false;
    bool restores_as_much = true;
    for (uint64_t left = table->described; left; left &= left - 1) {
        unsigned reg = usp_lowest_bit(left);
        bool is_preserved = request->convention->preserved >> reg & 1;
        if (is_preserved || reg == arch->pc)
            restores_as_much &= usp_rule_describes(analysed, reg) &&
                                analysed->registers[reg].kind == table->registers[reg].kind;
    }
    /* Another base than the table's may mean that the prologue has yet to set that one. */
    bool has_base = analysed->cfa.base == table->cfa.base || table->cfa.base == arch->sp ||
                    request->seeks_only_epilogue;
    return restores_as_much && has_base &&
           (analysed->flags & ~(uint32_t)USP_RULE_ASSUMED) == table->flags;
}

static void use_analysis(usp_found_rule *found, const char *source) {
    found->source = source;
    found->method = USP_METHOD_ANALYSIS;
}

/* `found` holds the table's rule. */
static void check_against_code(const usp_code_view *code, usp_found_rule *found) {
    if (usp_analysis_is_refused(&code->request)) {
        found->rule.flags |= USP_RULE_ASSUMED;
        return;
    }
    usp_rule rule;
    if (usp_analyse(&code->request, &rule) < USP_TRUST_LIKELY ||
        confirms(&rule, &found->rule, &code->request))
        return;
    /* Code that loads a new sp, as longjmp does, leaves for somewhere else than its caller. */
    if ((rule.cfa.kind != USP_LOCATION_VALUE || (rule.flags & USP_RULE_CFA_IS_SIZE)) &&
        code->request.seeks_only_epilogue)
        return;
    if (found->rule.parameter_size)
        rule.parameter_size = found->rule.parameter_size;
    found->rule = rule;
    use_analysis(found, "instruction analysis");
}

static void find_in_code(const usp_code_view *code, bool is_damaged, usp_found_rule *found) {
    if (code->entry_point && usp_analysis_is_in_entry_stub(&code->request, code->entry_point)) {
        usp_rule_init_root(&found->rule, code->request.arch);
        use_analysis(found, "entry point");
        return;
    }
    usp_trust trust = usp_analyse(&code->request, &found->rule);
    if (trust < USP_TRUST_LIKELY && !is_damaged && code->request.is_exact &&
        code->has_entry_for_every_frame) {
        usp_rule_init_leaf(&found->rule, code->request.arch);
        found->rule.flags |= USP_RULE_ASSUMED;
        use_analysis(found, "leaf function");
    } else if (trust != USP_TRUST_NONE) {
        found->rule.flags |= trust == USP_TRUST_WEAK ? USP_RULE_DOUBTFUL : 0;
        use_analysis(found, "instruction analysis");
    }
}

bool usp_needs_analysis(const usp_rule_query *query, const usp_table_entry *entry) {
    return !entry || !is_conclusive(query, entry);
}

bool usp_needs_code(const usp_rule_query *query, const usp_table_entry *entry) {
    return usp_needs_analysis(query, entry) || may_be_trampoline(query, entry);
}

void usp_consult_code(const usp_rule_query *query, const usp_table_entry *entry,
                      const usp_code_view *code, usp_found_rule *found) {
    bool needs_analysis = usp_needs_analysis(query, entry);
    if (may_be_trampoline(query, entry) &&
        usp_trampoline_rule(query->arch, code->request.code, code->request.pc - query->is_thumb,
                            query->is_exact, &found->rule))
        use_analysis(found, usp_rule_is_root(&found->rule, query->arch) ? "start of a coroutine"
                                                                        : "signal trampoline");
    else if (needs_analysis && found->source)
        check_against_code(code, found);
    else if (needs_analysis && code->is_executable)
        find_in_code(code, found->failure == USP_END_BAD_RULE, found);
}
