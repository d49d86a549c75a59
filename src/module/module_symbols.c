#include "module/module_symbols.h"

#include "base/sorted.h"

/* Making this many excerpts costs about as much as sorting the whole table. */
enum { MAX_KEPT_EXCERPTS = 12 };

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
    (void)allocator;
    usp_symbol_table_deinit(index);
}

const usp_symbol_table *usp_module_symbol_table(usp_module *module) {
    static const usp_index_type type = {sizeof(usp_symbol_table), init_table, deinit_table};
    return usp_module_index(module, &type);
}

/* A search looks at the symbols that hold the offset, and at the nearest one on either side. */
static bool holds_all_that_matter(const usp_symbol_table *excerpt, uint64_t offset) {
    size_t count = usp_vector_count_up_to(&excerpt->symbols, offset);
    if (count == 0 || count == excerpt->symbols.count ||
        excerpt->symbols.items[count].start - excerpt->window.start >= excerpt->window.size)
        return false;
    const usp_function_symbol *symbol = excerpt->symbols.items;
    for (; symbol->start < excerpt->window.start; symbol++)
        if (offset - symbol->start < symbol->size || symbol == &excerpt->symbols.items[count - 1])
            return false;
    return true;
}

const usp_symbol_table *usp_module_symbols_around(usp_module *module, uint64_t offset,
                                                  usp_symbol_table *excerpt) {
    /* Most functions are far smaller than the first reach, and nearly all than the second. The
     * third is for a stripped library, whose exports may lie far apart. */
    static const uint64_t reaches[] = {16 << 10, 256 << 10, 2 << 20};
    for (size_t i = 0; i < USP_COUNT_OF(reaches) && offset < UINT64_MAX - reaches[i]; i++) {
        uint64_t start = offset - usp_min(offset, reaches[i]);
        usp_symbol_table_deinit(excerpt);
        *excerpt = (usp_symbol_table){.window = {start, offset + reaches[i] - start}};
        if (!init_table(excerpt, module))
            return NULL;
        if (holds_all_that_matter(excerpt, offset))
            return excerpt;
    }
    return usp_module_symbol_table(module);
}

typedef struct kept_excerpts {
    atomic_size_t made; /* above MAX_KEPT_EXCERPTS once the whole table serves */
    usp_lazy tables[MAX_KEPT_EXCERPTS];
} kept_excerpts;

static void destroy_excerpt(const usp_allocator *allocator, usp_symbol_table *excerpt) {
    if (excerpt)
        usp_symbol_table_deinit(excerpt);
    usp_free(allocator, excerpt);
}

static void deinit_excerpts(void *index, const usp_allocator *allocator) {
    kept_excerpts *kept = index;
    for (size_t i = 0; i < MAX_KEPT_EXCERPTS; i++)
        destroy_excerpt(allocator, usp_lazy_peek(&kept->tables[i]));
}

const usp_symbol_table *usp_module_symbols_for(usp_module *module, uint64_t offset) {
    static const usp_index_type type = {sizeof(kept_excerpts), NULL, deinit_excerpts};
    kept_excerpts *kept = usp_module_index(module, &type);
    if (!kept || atomic_load(&kept->made) > MAX_KEPT_EXCERPTS)
        return usp_module_symbol_table(module);
    for (size_t i = 0; i < MAX_KEPT_EXCERPTS; i++) {
        const usp_symbol_table *excerpt = usp_lazy_peek(&kept->tables[i]);
        if (excerpt && holds_all_that_matter(excerpt, offset))
            return excerpt;
    }
    size_t place = atomic_fetch_add(&kept->made, 1);
    if (place >= MAX_KEPT_EXCERPTS)
        return usp_module_symbol_table(module);
    const usp_allocator *allocator = usp_module_allocator(module);
    usp_symbol_table *excerpt = usp_alloc(allocator, 1, sizeof *excerpt);
    const usp_symbol_table *table =
        excerpt ? usp_module_symbols_around(module, offset, excerpt) : NULL;
    if (table && table == excerpt)
        return usp_lazy_publish(&kept->tables[place], excerpt);
    destroy_excerpt(allocator, excerpt);
    atomic_store(&kept->made, MAX_KEPT_EXCERPTS + 1);
    return table;
}
