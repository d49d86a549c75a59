/* DWARF as a source of names: from the module's debug file, or else through its debug map. */
#include "symbol/dwarf/debug_map.h"
#include "symbol/dwarf/lookup.h"

typedef struct dwarf_index {
    usp_dwarf_owner owner;
    uint64_t link_base;
    usp_dwarf_file *file; /* or NULL */
    usp_debug_map map;
} dwarf_index;

static bool init_index(void *index, usp_module *module) {
    dwarf_index *dwarf = index;
    dwarf->owner = (usp_dwarf_owner){module, usp_module_allocator(module)};
    const usp_binary *debug = usp_module_file(module, USP_ROLE_DWARF);
    if (debug) {
        dwarf->link_base = debug->link_base;
        dwarf->file = usp_dwarf_file_open(&dwarf->owner, debug);
        return dwarf->file != NULL;
    }
    const usp_binary *code = usp_module_file(module, USP_ROLE_CODE);
    dwarf->link_base = code ? code->link_base : 0;
    return !code || usp_debug_map_init(&dwarf->map, &dwarf->owner, code);
}

static void deinit_index(void *index, const usp_allocator *allocator) {
    dwarf_index *dwarf = index;
    usp_dwarf_file_destroy(dwarf->file);
    usp_debug_map_deinit(&dwarf->map, allocator);
}

bool usp_dwarf_symbols(usp_symbol_query *query) {
    static const usp_index_type type = {sizeof(dwarf_index), init_index, deinit_index};
    dwarf_index *dwarf = usp_module_index(query->module, &type);
    if (!dwarf)
        return false;
    uint64_t address = query->offset + dwarf->link_base;
    uint64_t valid_until = UINT64_MAX;
    if (address < dwarf->link_base)
        return true;
    if (dwarf->file ? !usp_dwarf_file_lookup(dwarf->file, query, address, &valid_until)
                    : !usp_debug_map_lookup(&dwarf->map, query, address, &valid_until))
        return false;
    if (valid_until != UINT64_MAX)
        usp_symbol_query_limit(query, valid_until - dwarf->link_base);
    usp_symbol *outermost = usp_symbol_query_outermost(query);
    if (outermost && outermost->function_offset != USP_NO_OFFSET)
        outermost->function_offset -= dwarf->link_base;
    return true;
}
