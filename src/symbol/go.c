/* Names, lines and inlined calls from Go's pclntab, which a stripped Go program still has. */
#include "module/go_table.h"
#include "symbol/source.h"
#include "symbol/spans.h"

/* `until` is lowered to where the position may change. */
static usp_symbol position_at(const usp_go_table *table, const usp_go_function *function,
                              uint64_t pc, uint64_t *until) {
    int32_t line = usp_go_value_at(table, function, USP_GO_LINE, pc, until);
    int32_t file = usp_go_value_at(table, function, USP_GO_FILE, pc, until);
    return (usp_symbol){.file = usp_go_file_name(table, function, file),
                        .line = line > 0 ? (uint32_t)line : 0,
                        .function_offset = USP_NO_OFFSET};
}

/* Each inlined call names an instruction that stands for its call site. Where that chain breaks,
 * the function keeps its name, and gets no line of some other function's. */
static bool add_calls(usp_symbol_query *query, const usp_go_module *go,
                      const usp_go_function *function, uint64_t pc, uint64_t *until) {
    const usp_go_table *table = &go->table;
    usp_bytes tree = usp_go_inline_tree(go, function);
    size_t first = query->symbols.count;
    usp_symbol symbol = {0};
    for (int depth = 0; query->wants_lines || query->wants_inlines; depth++, until = NULL) {
        symbol = position_at(table, function, pc, until);
        int32_t index = usp_go_value_at(table, function, USP_GO_INLINED_CALL, pc, until);
        if (index < 0)
            break;
        usp_go_inlined_call call;
        if (depth == USP_MAX_INLINE_DEPTH ||
            !usp_go_inlined_call_at(table, function, tree, index, &call)) {
            query->symbols.count = first;
            symbol = (usp_symbol){0};
            break;
        }
        symbol.function = call.name;
        symbol.flags = USP_SYMBOL_INLINED;
        if (query->wants_inlines && !usp_symbol_query_add(query, symbol))
            return false;
        pc = call.caller_pc;
    }
    symbol.function = function->name;
    symbol.function_offset = function->start - go->binary->link_base;
    return usp_symbol_query_add(query, symbol);
}

bool usp_go_symbols(usp_symbol_query *query) {
    const usp_go_module *go = usp_module_go_table(query->module);
    if (!go || !go->binary)
        return go != NULL;
    const usp_go_table *table = &go->table;
    uint64_t pc = go->binary->link_base + query->offset;
    size_t count = usp_go_count_entries_up_to(table, pc);
    if (count > table->function_count)
        return true;

    uint64_t until = usp_go_entry_at(table, count);
    usp_go_function function;
    bool has_memory = true;
    /* Past a function's last line is padding, or C code that the table leaves out. */
    if (count && usp_go_function_at(table, count - 1, &function) &&
        (function.columns[USP_GO_LINE] == 0 ||
         usp_go_value_at(table, &function, USP_GO_LINE, pc, &until) >= 0))
        has_memory = add_calls(query, go, &function, pc, &until);
    if (query->wants_extent && until > pc)
        usp_symbol_query_limit(query, until - go->binary->link_base);
    return has_memory;
}
