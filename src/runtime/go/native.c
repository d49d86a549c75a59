/* Go, compiled for a real CPU. */
#include "runtime/go/calls.h"
#include "runtime/go/rules.h"
#include "runtime/runtime.h"

static bool recognise(usp_module *module) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    return binary && usp_binary_may_be_go(binary);
}

static bool open_go(usp_runtime *runtime, usp_module *module) {
    usp_go_binary_init(runtime->details, usp_module_file(module, USP_ROLE_CODE));
    return true;
}

static usp_rule_sources rule_sources(const usp_runtime *runtime, const usp_rule_query *query) {
    const usp_go_binary *go = runtime->details;
    return go->binary ? usp_go_rule_sources(go, query) : USP_FROM_TABLES_AND_CODE;
}

static bool amend_rule(const usp_runtime *runtime, const usp_rule_query *query,
                       usp_found_rule *found) {
    const usp_go_binary *go = runtime->details;
    if (go->binary)
        usp_go_amend_rule(go, query, found);
    return true;
}

static bool name_offset(const usp_runtime *runtime, usp_symbol_query *query) {
    const usp_go_binary *go = runtime->details;
    if (!go->binary)
        return true;
    const usp_go_table *table = &go->table;
    uint64_t link_base = go->binary->link_base;
    uint64_t pc = link_base + query->offset;
    size_t count = usp_go_count_entries_up_to(table, pc);
    if (count > table->function_count)
        return true;

    uint64_t until = usp_go_entry_at(table, count);
    usp_go_function function;
    /* Past a function's last line is padding, or C code that the table leaves out. */
    if (count && usp_go_function_at(table, count - 1, &function) &&
        (function.columns[USP_GO_LINE] == 0 ||
         usp_go_value_at(table, &function, USP_GO_LINE, pc, &until) >= 0)) {
        usp_bytes tree = usp_go_inline_tree(go, &function);
        if (!usp_go_add_calls(query, table, &function, tree, pc, &until))
            return false;
        usp_symbol_query_outermost(query)->function_offset = function.start - link_base;
    }
    if (query->wants_extent && until > pc)
        usp_symbol_query_limit(query, until - link_base);
    return true;
}

const usp_runtime_kind usp_runtime_go = {
    .recognise = recognise,
    .details_size = sizeof(usp_go_binary),
    .open = open_go,
    .rule_sources = rule_sources,
    .amend_rule = amend_rule,
    .name_offset = name_offset,
};
