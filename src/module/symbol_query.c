#include "module/symbol_query.h"

usp_symbol_query usp_symbol_query_with_flags(uint32_t flags, const usp_allocator *allocator) {
    return (usp_symbol_query){
        .wants_lines = !(flags & USP_SYMBOLIZER_NO_LINES),
        .wants_inlines = !(flags & USP_SYMBOLIZER_NO_INLINES),
        .wants_parameters = !(flags & USP_SYMBOLIZER_NO_PARAMETERS),
        .text.allocator = allocator,
    };
}

void usp_symbol_query_deinit(usp_symbol_query *query) {
    usp_vector_deinit(query->text.allocator, &query->symbols);
    usp_arena_deinit(&query->text);
}
