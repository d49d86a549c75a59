#include "unwind/table.h"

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

bool usp_find_function_bounds(const usp_rule_query *query, uint64_t *start, uint64_t *end) {
    for (size_t i = 0; i < USP_COUNT_OF(tables); i++) {
        usp_table_entry entry;
        memset(&entry, 0, offsetof(usp_table_entry, rule));
        entry.needs_only_bounds = true;
        if (tables[i].find(query, &entry, NULL) != USP_OK)
            continue;
        *start = entry.start;
        *end = entry.end;
        return entry.end && !entry.may_span_functions;
    }
    return false;
}
