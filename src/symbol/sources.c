/* Asks each source of names in turn, for each address: one module can need several. */
#include "base/sorted.h"
#include "base/text.h"
#include "runtime/table.h"
#include "symbol/elf_symbols.h"
#include "symbol/folded.h"
#include "symbol/source.h"

/* The sources that are asked after DWARF, the richest first. The symbol table comes last, and also
 * names what the others leave nameless. */
static usp_symbol_source_fn *const other_sources[] = {
    usp_pdb_symbols,
    usp_runtime_symbols,
    usp_breakpad_symbols,
};

/* Leaves `found` without a name if the table has none. */
static bool find_in_symbol_table(usp_symbol_query *query, usp_function_symbol *found) {
    const usp_symbol_table *table = usp_symbol_query_table(query);
    if (!table)
        return false;
    if (!(query->wants_linker_names ? usp_symbol_table_find_as_linked
                                    : usp_symbol_table_find)(table, query->offset, found))
        *found = (usp_function_symbol){0};
    if (query->wants_extent || query->trail) {
        size_t count = usp_vector_count_up_to(&table->symbols, query->offset);
        if (count < table->symbols.count)
            usp_symbol_query_limit(query, table->symbols.items[count].start);
        if (found->size)
            usp_symbol_query_limit(query, found->start + found->size);
    }
    return true;
}

static bool name_outermost(usp_symbol_query *query, const usp_function_symbol *symbol) {
    if (query->symbols.count == 0 && !usp_symbol_query_add(query, (usp_symbol){0}))
        return false;
    usp_symbol *outermost = usp_symbol_query_outermost(query);
    outermost->function = symbol->name;
    outermost->function_offset = symbol->start;
    return !query->wants_linker_names || !query->wants_lines || outermost->file ||
           usp_file_of_symbol(query->module, symbol, &outermost->file);
}

static bool is_mangled(const char *name) {
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Compilers leave the linkage names of some C++ functions out of DWARF, and all of them under
 * -gline-tables-only. C libraries define functions under internal names, as __GI_raise. */
static bool is_better_than_dwarf(const usp_symbol_query *query, const usp_function_symbol *symbol,
                                 const usp_symbol *dwarf) {
    if (symbol->size_is_limit && symbol->start != dwarf->function_offset)
        return false;
    if (query->wants_linker_names)
        return !symbol->is_only_in_debug_file;
    return !is_mangled(dwarf->function) &&
           (is_mangled(symbol->name) ||
            (dwarf->function[0] == '_' && !usp_starts_with(symbol->name, dwarf->function)));
}

/* Whether a symbol that was found for an address surely covers it. */
static bool is_reliable(const usp_symbol_query *query, const usp_function_symbol *symbol) {
    const usp_binary *code = usp_module_file(query->module, USP_ROLE_CODE);
    return !symbol->size_is_limit || (code && code->format->has_unbounded_symbols);
}

bool usp_symbol_query_run(usp_symbol_query *query) {
    query->symbols.count = 0;
    query->valid_until = UINT64_MAX;
    if (!query->keeps_text)
        usp_arena_clear(&query->text);

    usp_function_symbol symbol = {0};
    bool wants_only_name = !query->wants_lines && !query->wants_inlines;
    if (wants_only_name && !find_in_symbol_table(query, &symbol))
        return false;
    if (symbol.name && is_reliable(query, &symbol))
        return name_outermost(query, &symbol);

    if (!usp_dwarf_symbols(query))
        return false;
    bool is_from_dwarf = query->symbols.count > 0;
    for (size_t i = 0; i < USP_COUNT_OF(other_sources) && query->symbols.count == 0; i++)
        if (!other_sources[i](query))
            return false;
    const usp_symbol *outermost = usp_symbol_query_outermost(query);
    bool is_named = outermost && outermost->function;
    if (is_named && !is_from_dwarf)
        return true;
    if (!wants_only_name && !find_in_symbol_table(query, &symbol))
        return false;
    if (!symbol.name || (is_named && !is_better_than_dwarf(query, &symbol, outermost)))
        return true;
    if (is_named && !usp_folded_choose_symbol(query, &symbol))
        return false;
    return !symbol.name || name_outermost(query, &symbol);
}
