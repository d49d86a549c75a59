#include "module/module_symbols.h"

static bool add_symbols_of(const usp_binary *binary, usp_symbol_table *table) {
    return !binary || !binary->format->add_symbols || binary->format->add_symbols(binary, table);
}

static bool init_table(void *index, usp_module *module) {
    usp_symbol_table *table = index;
    table->names.allocator = usp_module_allocator(module);
    const usp_binary *code = usp_module_file(module, USP_ROLE_CODE);
    const usp_binary *debug = usp_module_file(module, USP_ROLE_DWARF);
    if (!add_symbols_of(code, table))
        return false;
    size_t own_count = table->symbols.count;
    if (debug != code && !add_symbols_of(debug, table))
        return false;
    for (size_t i = own_count; code && i < table->symbols.count; i++)
        table->symbols.items[i].is_only_in_debug_file = true;
    return usp_symbol_table_finish(table);
}

static void deinit_table(void *index, const usp_allocator *allocator) {
    usp_symbol_table *table = index;
    usp_vector_deinit(allocator, &table->symbols);
    usp_vector_deinit(allocator, &table->mode_changes);
    usp_arena_deinit(&table->names);
}

const usp_symbol_table *usp_module_symbol_table(usp_module *module) {
    static const usp_index_type type = {sizeof(usp_symbol_table), init_table, deinit_table};
    return usp_module_index(module, &type);
}
