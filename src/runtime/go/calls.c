#include "runtime/go/calls.h"

/* `until` is lowered to where the position may change. */
static usp_symbol position_at(const usp_go_table *table, const usp_go_function *function,
                              uint64_t pc, uint64_t *until) {
    int32_t line = usp_go_value_at(table, function, USP_GO_LINE, pc, until);
    int32_t file = usp_go_value_at(table, function, USP_GO_FILE, pc, until);
    return (usp_symbol){.file = usp_go_file_name(table, function, file),
                        .line = line > 0 ? (uint32_t)line : 0,
                        .function_offset = USP_NO_OFFSET};
}

/* Each inlined call names an instruction that stands for the call in its caller. Where that chain
 * breaks, the function keeps its name and gets no line, rather than a line of another function. */
bool usp_go_add_calls(usp_symbol_query *query, const usp_go_table *table,
                      const usp_go_function *function, usp_bytes tree, uint64_t pc,
                      uint64_t *until) {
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
    symbol.function_offset = USP_NO_OFFSET;
    return usp_symbol_query_add(query, symbol);
}
