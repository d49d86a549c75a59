#include "unwind/find_rule.h"

#include "unwind/trampoline.h"

/* Loaders start with a few instructions that have no unwind data. */
enum {
    ENTRY_STUB_SIZE = 80
};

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

usp_status usp_find_table_entry(const usp_rule_query *query, usp_table_entry *entry,
                                const char **source, usp_error *err) {
    usp_status first_failure = USP_E_MISSING;
    for (size_t i = 0; i < USP_COUNT_OF(tables); i++) {
        memset(entry, 0, offsetof(usp_table_entry, rule));
        usp_status status =
            tables[i].find(query, entry, first_failure == USP_E_MISSING ? err : NULL);
        if (status == USP_OK) {
            *source = tables[i].name;
            return USP_OK;
        }
        if (first_failure == USP_E_MISSING)
            first_failure = status;
    }
    return first_failure;
}

/* The segment around the query's address, addressed by offsets into the module. */
static usp_memory code_around(const usp_binary *binary, const usp_rule_query *query) {
    const usp_segment *segment =
        usp_binary_segment_at(binary, binary->link_base + usp_query_address(query));
    if (!segment)
        return (usp_memory){0};
    return (usp_memory){.window_address = segment->address - binary->link_base,
                        .window = segment->bytes.data,
                        .window_size = segment->bytes.size};
}

/* Reading code costs a page fault, so look only where a trampoline can be. */
static bool may_be_trampoline(const usp_rule_query *query, const usp_table_entry *entry) {
    return !entry || entry->coverage == USP_COVERS_NOTHING || entry->may_span_functions ||
           query->pc >= entry->end || (entry->rule.flags & USP_RULE_SIGNAL_FRAME);
}

static bool is_in_entry_stub(const usp_binary *binary, const usp_rule_query *query) {
    usp_rule_query at_entry = *query;
    at_entry.pc = binary->entry - binary->link_base;
    at_entry.is_exact = true;
    usp_table_entry entry;
    const char *source = NULL;
    return binary->entry && usp_query_address(query) - at_entry.pc < ENTRY_STUB_SIZE &&
           usp_find_table_entry(&at_entry, &entry, &source, NULL) == USP_E_MISSING;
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
    if (binary && may_be_trampoline(query, status == USP_OK ? &entry : NULL)) {
        usp_memory code = code_around(binary, query);
        if (usp_trampoline_rule(query->arch, &code, query->pc, query->is_exact, &found->rule)) {
            found->source = "signal trampoline";
            found->method = USP_METHOD_ANALYSIS;
            return true;
        }
    }
    if (status == USP_OK && entry.coverage != USP_COVERS_NOTHING) {
        found->source = source;
        found->rule = entry.rule;
    } else if (binary && is_in_entry_stub(binary, query)) {
        found->source = "entry point";
        usp_rule_init_root(&found->rule, query->arch);
    } else if (status == USP_OK) {
        found->failure = entry.cannot_unwind ? USP_END_CANNOT_UNWIND : USP_END_NO_RULE;
    } else if (status != USP_E_MISSING) {
        found->failure = USP_END_BAD_RULE;
    } else if (binary && binary->damage.status == USP_OK) {
        found->failure = USP_END_NO_RULE;
    }
    return status != USP_E_MEMORY;
}
