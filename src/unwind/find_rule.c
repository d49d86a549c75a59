#include "unwind/find_rule.h"

#include "runtime/table.h"
#include "unwind/code_rule.h"
#include "unwind/module_code.h"

static bool is_code(const usp_binary *binary, const usp_rule_query *query) {
    const usp_segment *segment =
        usp_binary_segment_at(binary, binary->link_base + usp_query_address(query));
    return segment && segment->is_executable;
}

/* `entry` is NULL if no table covers the address. */
static void consult_code(const usp_rule_query *query, const usp_binary *binary,
                         const usp_table_entry *entry, usp_found_rule *found) {
    if (!usp_needs_code(query, entry))
        return;
    usp_module_code code;
    usp_module_code_init(&code, query, binary, entry);
    usp_code_view view = {
        .request = code.request,
        .entry_point = binary->entry,
        .is_executable = is_code(binary, query),
        .has_entry_for_every_frame =
            binary->format->lists_every_64_bit_frame && binary->word_size == 8,
    };
    usp_consult_code(query, entry, &view, found);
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
    return usp_runtime_amend_rule(query, found) && status != USP_E_MEMORY;
}
