#include "unwind/find_rule.h"

#include "runtime/table.h"
#include "unwind/code_rule.h"
#include "unwind/module_code.h"
#include "unwind/thread_start.h"

static bool is_code(const usp_binary *binary, const usp_rule_query *query) {
    const usp_segment *segment =
        usp_binary_segment_at(binary, binary->link_base + usp_query_address(query));
    return segment && segment->is_executable;
}

static void mark_thread_start(const usp_analysis_request *request, usp_found_rule *found) {
    if (found->source && usp_rule_is_root(&found->rule, request->arch))
        return;
    usp_thread_start start = usp_find_thread_start(request->arch, request->code, request->pc, true);
    if (start == USP_THREAD_START) {
        usp_rule_init_root(&found->rule, request->arch);
        found->source = "start of a thread";
        found->method = USP_METHOD_ANALYSIS;
    } else if (start == USP_THREAD_START_IF_CHILD && found->source) {
        found->rule.flags |= USP_RULE_FOLLOWS_CLONE;
    }
}

/* `entry` is NULL if no table covers the address. */
static void consult_code(const usp_rule_query *query, const usp_binary *binary,
                         const usp_table_entry *entry, bool uses_tables, usp_found_rule *found) {
    if (!usp_needs_code(query, entry))
        return;
    usp_module_code code;
    usp_module_code_init(&code, query, binary, entry);
    if (!uses_tables)
        code.request.describe_call = NULL;
    usp_code_view view = {
        .request = code.request,
        .entry_point = binary->entry,
        .is_executable = is_code(binary, query),
        .has_entry_for_every_frame =
            uses_tables && binary->format->lists_every_64_bit_frame && binary->word_size == 8,
    };
    usp_consult_code(query, entry, &view, found);
    if (query->is_exact && binary->format == &usp_format_elf)
        mark_thread_start(&view.request, found);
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

    usp_rule_sources sources = usp_runtime_rule_sources(query);
    bool uses_tables = sources == USP_FROM_TABLES_AND_CODE;
    usp_table_entry entry;
    const char *source = NULL;
    usp_status status =
        uses_tables ? usp_find_table_entry(query, &entry, &source, NULL) : USP_E_MISSING;
    found->failure = reason_for_no_rule(binary, status, &entry);
    if (status == USP_OK && entry.coverage != USP_COVERS_NOTHING) {
        found->source = source;
        found->rule = entry.rule;
    }
    if (binary && sources != USP_FROM_RUNTIME_ALONE)
        consult_code(query, binary, status == USP_OK ? &entry : NULL, uses_tables, found);
    return usp_runtime_amend_rule(query, found) && status != USP_E_MEMORY;
}
