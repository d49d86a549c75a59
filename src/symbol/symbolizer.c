/* Asks each source of names in turn, for each address: one module can need several. */
#include "base/options.h"
#include "module/context.h"
#include "symbol/demangle.h"
#include "symbol/source.h"

struct usp_symbolizer {
    uint32_t flags;
    usp_symbol_query query;
};

/* The richest first. The symbol table comes last, and also names what these leave nameless. */
static usp_symbol_source_fn *const sources[] = {
    usp_dwarf_symbols,
    usp_pdb_symbols,
    usp_go_symbols,
    usp_breakpad_symbols,
};

usp_status usp_symbolizer_create(usp_context *context, const usp_symbolizer_options *options,
                                 usp_symbolizer **symbolizer, usp_error *err) {
    const uint32_t known_flags = USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES |
                                 USP_SYMBOLIZER_NO_DEMANGLING | USP_SYMBOLIZER_NO_PARAMETERS;
    *symbolizer = NULL;
    usp_symbolizer_options chosen;
    USP_TRY(usp_options_load(&chosen, sizeof chosen, options, err));
    USP_TRY(usp_options_check_flags(chosen.flags, known_flags, err));
    *symbolizer = usp_alloc(context->allocator, 1, sizeof **symbolizer);
    if (!*symbolizer)
        return usp_fail_memory(err);
    (*symbolizer)->flags = chosen.flags;
    (*symbolizer)->query = (usp_symbol_query){
        .wants_lines = !(chosen.flags & USP_SYMBOLIZER_NO_LINES),
        .wants_inlines = !(chosen.flags & USP_SYMBOLIZER_NO_INLINES),
        .wants_parameters = !(chosen.flags & USP_SYMBOLIZER_NO_PARAMETERS),
        .text.allocator = context->allocator,
    };
    return USP_OK;
}

void usp_symbolizer_destroy(usp_symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    const usp_allocator *allocator = symbolizer->query.text.allocator;
    usp_vector_deinit(allocator, &symbolizer->query.symbols);
    usp_arena_deinit(&symbolizer->query.text);
    usp_free(allocator, symbolizer);
}

static bool name_from_symbol_table(usp_symbol_query *query) {
    size_t count = query->symbols.count;
    if (count && query->symbols.items[count - 1].function)
        return true;
    const usp_symbol_table *table = usp_module_symbol_table(query->module);
    usp_function_symbol found;
    if (!table)
        return false;
    if (!usp_symbol_table_find(table, query->offset, &found) || !found.name)
        return true;
    if (count == 0 && !usp_symbol_query_add(query, (usp_symbol){0}))
        return false;
    usp_symbol *outermost = &query->symbols.items[query->symbols.count - 1];
    outermost->function = found.name;
    outermost->function_offset = found.start;
    return true;
}

bool usp_symbol_query_run(usp_symbol_query *query) {
    query->symbols.count = 0;
    query->valid_until = UINT64_MAX;
    usp_arena_clear(&query->text);
    if (!query->wants_lines && !query->wants_inlines && !name_from_symbol_table(query))
        return false;
    for (size_t i = 0; i < USP_COUNT_OF(sources) && query->symbols.count == 0; i++)
        if (!sources[i](query))
            return false;
    return name_from_symbol_table(query);
}

usp_status usp_symbolizer_lookup(usp_symbolizer *symbolizer, usp_module *module, uint64_t offset,
                                 size_t *count, usp_error *err) {
    usp_symbol_query *query = &symbolizer->query;
    query->module = module;
    query->offset = offset;
    *count = 0;
    if (!usp_symbol_query_run(query)) {
        query->symbols.count = 0;
        return usp_fail_memory(err);
    }
    *count = query->symbols.count;
    for (size_t i = 0; i < *count && !(symbolizer->flags & USP_SYMBOLIZER_NO_DEMANGLING); i++) {
        usp_symbol *symbol = &query->symbols.items[i];
        if (symbol->function)
            symbol->function =
                usp_demangle(symbol->function, query->wants_parameters, &query->text);
    }
    return USP_OK;
}

const usp_symbol *usp_symbolizer_result(const usp_symbolizer *symbolizer, size_t index) {
    return index < symbolizer->query.symbols.count ? &symbolizer->query.symbols.items[index] : NULL;
}
