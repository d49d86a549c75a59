#include "module/symbol_table.h"

#include "base/sorted.h"

/* How many symbols a search goes back over to find a function that encloses them. */
enum { MAX_NESTED_SYMBOLS = 64 };

bool usp_symbol_table_reserve(usp_symbol_table *table, size_t more) {
    return table->window.size ||
           usp_vector_reserve(table->names.allocator, &table->symbols, table->symbols.count + more);
}

bool usp_symbol_table_finish(usp_symbol_table *table) {
    if (!usp_vector_sort(table->names.allocator, &table->symbols) ||
        !usp_vector_sort(table->names.allocator, &table->mode_changes))
        return false;
    uint64_t reach = 0;
    for (size_t i = 0; i < table->symbols.count; i++) {
        usp_function_symbol *symbol = &table->symbols.items[i];
        uint64_t size = symbol->size_is_limit ? 1 : usp_max(symbol->size, 1);
        symbol->stands_apart = reach <= symbol->start;
        reach = usp_max(reach, symbol->start + usp_min(size, UINT64_MAX - symbol->start));
    }
    return true;
}

void usp_symbol_table_deinit(usp_symbol_table *table) {
    usp_vector_deinit(table->names.allocator, &table->symbols);
    usp_vector_deinit(table->names.allocator, &table->mode_changes);
    usp_arena_deinit(&table->names);
}

/* Of aliases, people know the exported one with the fewest underscores in front. */
static bool is_better_name(const usp_function_symbol *a, const usp_function_symbol *b) {
    if (!a->name || !b->name)
        return a->name != NULL;
    if (a->rank != b->rank)
        return a->rank > b->rank;
    size_t a_underscores = strspn(a->name, "_");
    size_t b_underscores = strspn(b->name, "_");
    if (a_underscores != b_underscores)
        return a_underscores < b_underscores;
    return strlen(a->name) <= strlen(b->name);
}

/* `a` is listed before `b`. */
static bool is_better_as_linked(const usp_function_symbol *a, const usp_function_symbol *b) {
    if (!a->name || !b->name)
        return a->name != NULL;
    if (a->is_only_in_debug_file || b->is_only_in_debug_file)
        return !a->is_only_in_debug_file || is_better_name(a, b);
    return a->size_is_limit ? a->rank > b->rank : a->size > b->size;
}

static inline bool find(const usp_symbol_table *table, uint64_t offset,
                        bool (*is_better)(const usp_function_symbol *, const usp_function_symbol *),
                        usp_function_symbol *found) {
    const usp_function_symbol *symbols = table->symbols.items;
    size_t count = usp_vector_count_up_to(&table->symbols, offset);
    const usp_function_symbol *sized = NULL;   /* the innermost that holds the offset */
    const usp_function_symbol *unsized = NULL; /* among the nearest */
    bool nearest_has_size = false;
    for (size_t i = count; i-- > 0 && count - i <= MAX_NESTED_SYMBOLS;) {
        const usp_function_symbol *symbol = &symbols[i];
        bool is_nearest = symbol->start == symbols[count - 1].start;
        if ((sized && symbol->start != sized->start) || (i + 1 < count && symbol[1].stands_apart))
            break;
        nearest_has_size |= is_nearest && !symbol->size_is_limit;
        if (offset - symbol->start >= symbol->size)
            continue;
        if (!symbol->size_is_limit && (!sized || is_better(symbol, sized)))
            sized = symbol;
        if (symbol->size_is_limit && is_nearest && (!unsized || is_better(symbol, unsized)))
            unsized = symbol;
    }

    if (sized) {
        *found = *sized;
        if (!sized->name && unsized && unsized->start == sized->start)
            found->name = unsized->name;
        return true;
    }
    if (!unsized || nearest_has_size)
        return false;
    *found = *unsized;
    if (count < table->symbols.count)
        found->size = (uint32_t)usp_min(found->size, symbols[count].start - found->start);
    return true;
}

bool usp_symbol_table_find(const usp_symbol_table *table, uint64_t offset,
                           usp_function_symbol *found) {
    return find(table, offset, is_better_name, found);
}

bool usp_symbol_table_find_as_linked(const usp_symbol_table *table, uint64_t offset,
                                     usp_function_symbol *found) {
    return find(table, offset, is_better_as_linked, found);
}
