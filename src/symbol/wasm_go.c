/* Names, lines and inlined calls for Go's WebAssembly modules, which have no DWARF. */
#include "symbol/wasm_go.h"

#include "module/wasm_runtime.h"

bool usp_wasm_go_symbols(usp_symbol_query *query) {
    const usp_wasm *wasm = usp_module_wasm(query->module);
    if (!wasm)
        return true;
    const usp_wasm_runtime *runtime = usp_module_wasm_runtime(query->module);
    if (!runtime || runtime->go_table.function_count == 0)
        return runtime != NULL;
    usp_symbol calls[USP_WASM_MAX_GO_INLINES];
    size_t count = usp_wasm_go_calls(runtime, usp_go_wasm_pc_at(wasm, query->offset), calls);
    if (count == 0)
        return true;
    calls[count - 1].function_offset =
        wasm->functions.items[usp_wasm_function_at(wasm, query->offset)].address;
    query->valid_until = usp_min(query->valid_until, query->offset + 1);
    for (size_t i = query->wants_inlines ? 0 : count - 1; i < count; i++)
        if (!usp_symbol_query_add(query, calls[i]))
            return false;
    return true;
}
