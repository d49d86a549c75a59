#include "module/symbol_query.h"

#include "module/module_symbols.h"

const usp_symbol_table *usp_symbol_query_table(usp_symbol_query *query) {
    if (!query->is_glance)
        return usp_module_symbol_table(query->module);
    if (!query->table_of_glance)
        query->table_of_glance =
            usp_module_symbols_around(query->module, query->offset, &query->excerpt);
    return query->table_of_glance;
}

usp_symbol_query usp_symbol_query_with_flags(uint32_t flags, const usp_allocator *allocator) {
    return (usp_symbol_query){
        .wants_lines = !(flags & USP_SYMBOLIZER_NO_LINES),
        .wants_inlines = !(flags & USP_SYMBOLIZER_NO_INLINES),
        .wants_parameters = !(flags & USP_SYMBOLIZER_NO_PARAMETERS),
        .wants_linker_names = flags & USP_SYMBOLIZER_LINKER_NAMES,
        .text.allocator = allocator,
    };
}

void usp_symbol_query_deinit(usp_symbol_query *query) {
    usp_vector_deinit(query->text.allocator, &query->symbols);
    usp_symbol_table_deinit(&query->excerpt);
    usp_arena_deinit(&query->text);
}
