#include "symbol/dwarf.h"

#include "base/trim.h"
#include "symbol/dwarf/debug_map.h"
#include "symbol/dwarf/glance.h"
#include "symbol/dwarf/lookup.h"

typedef struct dwarf_index {
    usp_dwarf_owner owner;
    uint64_t link_base;
    usp_dwarf_file *file; /* or NULL */
    usp_debug_map map;
} dwarf_index;

static bool init_index(void *index, usp_module *module) {
    dwarf_index *dwarf = index;
    dwarf->owner = (usp_dwarf_owner){.module = module, .allocator = usp_module_allocator(module)};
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

static dwarf_index *index_of(usp_module *module) {
    static const usp_index_type type = {sizeof(dwarf_index), init_index, deinit_index};
    return usp_module_index(module, &type);
}

static void make_relative(usp_symbol_query *query, uint64_t link_base) {
    usp_symbol *outermost = usp_symbol_query_outermost(query);
    if (outermost && outermost->function_offset != USP_NO_OFFSET)
        outermost->function_offset -= link_base;
}

static bool answer_at_a_glance(usp_symbol_query *query) {
    const usp_binary *debug = usp_module_file(query->module, USP_ROLE_DWARF);
    if (!debug || query->offset > UINT64_MAX - debug->link_base ||
        !usp_dwarf_glance(debug, query, query->offset + debug->link_base))
        return false;
    make_relative(query, debug->link_base);
    return true;
}

bool usp_dwarf_symbols(usp_symbol_query *query) {
    if (query->is_glance && answer_at_a_glance(query))
        return true;
    dwarf_index *dwarf = index_of(query->module);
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
    make_relative(query, dwarf->link_base);
    return true;
}

/* The index is the sorted offsets at which more than one sequence of lines starts. */
static bool init_shared_starts(void *index, usp_module *module) {
    usp_dwarf_addresses *starts = index;
    const usp_allocator *allocator = usp_module_allocator(module);
    const dwarf_index *dwarf = index_of(module);
    if (!dwarf || !dwarf->file)
        return dwarf != NULL;
    if (!usp_dwarf_list_sequences(&dwarf->file->sections, dwarf->file->binary->word_size, allocator,
                                  starts) ||
        !usp_vector_sort(allocator, starts))
        return false;
    size_t count = 0;
    for (size_t i = 0; i + 1 < starts->count; i++)
        if (starts->items[i] == starts->items[i + 1])
            starts->items[count++] = starts->items[i] - dwarf->link_base;
    starts->count = count;
    usp_vector_trim(allocator, starts);
    return true;
}

static void deinit_shared_starts(void *index, const usp_allocator *allocator) {
    usp_vector_deinit(allocator, (usp_dwarf_addresses *)index);
}

bool usp_dwarf_find_shared_start(usp_module *module, uint64_t offset, bool *is_shared) {
    static const usp_index_type type = {sizeof(usp_dwarf_addresses), init_shared_starts,
                                        deinit_shared_starts};
    const usp_dwarf_addresses *starts = usp_module_index(module, &type);
    size_t count = starts ? usp_vector_count_up_to(starts, offset) : 0;
    *is_shared = count && starts->items[count - 1] == offset;
    return starts != NULL;
}
