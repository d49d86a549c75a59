#include "unwind/find_rule.h"

#include "unwind/module_code.h"
#include "unwind/ntdll.h"
#include "unwind/trampoline.h"

/* A format's own table comes before DWARF, which comes before EHABI, whose entries have no end. */
static const struct {
    const char *name;
    usp_table_find_fn *find;
} tables[] = {
    {"Windows x64 unwind codes", usp_windows_x64_find},
    {"Windows ARM64 unwind codes", usp_windows_arm64_find},
    {"compact unwind", usp_compact_unwind_find},
    {"DWARF CFI", usp_dwarf_cfi_find},
    {"ARM EHABI", usp_ehabi_find},
    {"PDB frame data", usp_pdb_frames_find},
    {"Breakpad stack rules", usp_breakpad_rules_find},
};

/* An entry with no rule gives way to a later table's. */
static void prefer_later_rule(const usp_rule_query *query, size_t first, usp_table_entry *entry,
                              const char **source) {
    usp_table_entry later;
    for (size_t i = first; i < USP_COUNT_OF(tables); i++) {
        memset(&later, 0, offsetof(usp_table_entry, rule));
        if (tables[i].find(query, &later, NULL) == USP_OK && later.coverage != USP_COVERS_NOTHING) {
            *entry = later;
            *source = tables[i].name;
            return;
        }
    }
}

usp_status usp_find_table_entry(const usp_rule_query *query, usp_table_entry *entry,
                                const char **source, usp_error *err) {
    usp_status first_failure = USP_E_MISSING;
    for (size_t i = 0; i < USP_COUNT_OF(tables); i++) {
        memset(entry, 0, offsetof(usp_table_entry, rule));
        usp_status status =
            tables[i].find(query, entry, first_failure == USP_E_MISSING ? err : NULL);
        if (status == USP_OK) {
            *source = tables[i].name;
            if (entry->coverage == USP_COVERS_NOTHING)
                prefer_later_rule(query, i + 1, entry, source);
            return USP_OK;
        }
        if (first_failure == USP_E_MISSING)
            first_failure = status;
    }
    return first_failure;
}

/* Reading code costs a page fault, so look only where a trampoline can be. */
static bool may_be_trampoline(const usp_rule_query *query, const usp_table_entry *entry) {
    return !entry || entry->coverage == USP_COVERS_NOTHING || entry->may_span_functions ||
           query->pc >= entry->end || (entry->rule.flags & USP_RULE_SIGNAL_FRAME);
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
    return restores_as_much && has_base && analysed->flags == table->flags;
}

static void use_analysis(usp_found_rule *found, const char *source) {
    found->source = source;
    found->method = USP_METHOD_ANALYSIS;
}

/* `found` holds the table's rule. */
static void check_against_code(const usp_module_code *code, usp_found_rule *found) {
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

/* Where every function with a frame must have an entry, code without one is a leaf. */
static bool must_be_leaf(const usp_module_code *code) {
    const usp_binary *binary = code->binary;
    return code->query->is_exact && binary->format == &usp_format_pe && binary->word_size == 8;
}

static void find_in_code(const usp_module_code *code, bool is_damaged, usp_found_rule *found) {
    const usp_binary *binary = code->binary;
    if (binary->entry && usp_analysis_is_in_entry_stub(&code->request, binary->entry)) {
        usp_rule_init_root(&found->rule, code->query->arch);
        use_analysis(found, "entry point");
        return;
    }
    usp_trust trust = usp_analyse(&code->request, &found->rule);
    if (trust < USP_TRUST_LIKELY && !is_damaged && must_be_leaf(code)) {
        usp_rule_init_leaf(&found->rule, code->query->arch);
        use_analysis(found, "leaf function");
    } else if (trust != USP_TRUST_NONE) {
        found->rule.flags |= trust == USP_TRUST_WEAK ? USP_RULE_DOUBTFUL : 0;
        use_analysis(found, "instruction analysis");
    }
}

static bool is_code(const usp_binary *binary, const usp_rule_query *query) {
    const usp_segment *segment =
        usp_binary_segment_at(binary, binary->link_base + usp_query_address(query));
    return segment && segment->is_executable;
}

/* `entry` is NULL if there is none. */
static void consult_code(const usp_rule_query *query, const usp_binary *binary,
                         const usp_table_entry *entry, usp_found_rule *found) {
    bool needs_analysis = !entry || !is_conclusive(query, entry);
    if (!needs_analysis && !may_be_trampoline(query, entry))
        return;
    usp_module_code code;
    usp_module_code_init(&code, query, binary, entry);
    if (may_be_trampoline(query, entry) &&
        usp_trampoline_rule(query->arch, &code.memory, binary->link_base + query->pc,
                            query->is_exact, &found->rule))
        use_analysis(found, "signal trampoline");
    else if (needs_analysis && found->source)
        check_against_code(&code, found);
    else if (needs_analysis && is_code(binary, query))
        find_in_code(&code, found->failure == USP_END_BAD_RULE, found);
}

static usp_end reason_for_no_rule(const usp_binary *binary, usp_status status,
                                  const usp_table_entry *entry) {
    if (status == USP_OK)
        return entry->cannot_unwind ? USP_END_CANNOT_UNWIND : USP_END_NO_RULE;
    if (status != USP_E_MISSING)
        return USP_END_BAD_RULE;
    return binary && binary->damage.status == USP_OK ? USP_END_NO_RULE : USP_END_NO_BINARY;
}

bool usp_find_rule(const usp_rule_query *query, usp_found_rule *found) {
    const usp_binary *binary = usp_module_file(query->module, USP_ROLE_CODE);
    found->source = NULL;
    found->method = USP_METHOD_TABLE;
    found->failure = USP_END_NO_BINARY;
    if (binary && binary->cpu != query->arch->cpu)
        return true;

    usp_table_entry entry;
    const char *source = NULL;
    usp_status status = usp_find_table_entry(query, &entry, &source, NULL);
    found->failure = reason_for_no_rule(binary, status, &entry);
    if (status == USP_OK && entry.coverage != USP_COVERS_NOTHING) {
        found->source = source;
        found->rule = entry.rule;
    }
    if (binary)
        consult_code(query, binary, status == USP_OK ? &entry : NULL, found);
    usp_ntdll_amend_rule(query, found);
    return status != USP_E_MEMORY;
}
