#include "symbol/folded.h"

#include "base/sorted.h"
#include "base/text.h"
#include "module/binary_elf.h"
#include "symbol/dwarf.h"

enum {
    MAX_COMPARED_SYMBOLS = 256, /* at one address */
    MAX_IDENTIFIER_SIZE = 256,
};

/* gold, lld and mold can fold functions, and each leaves its name in the file. GNU ld cannot. */
static bool names_folding_linker(const usp_binary *binary) {
    if (!binary || !usp_binary_elf(binary))
        return false;
    usp_section comment;
    usp_binary_section(binary, ".comment", &comment, NULL);
    const char *next = (const char *)comment.bytes.data;
    for (size_t left = usp_bytes_whole_strings(comment.bytes).size; left > 0;) {
        if (strstr(next, "LLD") || usp_starts_with(next, "mold "))
            return true;
        size_t size = strlen(next) + 1;
        next += size;
        left -= size;
    }
    return usp_binary_has_section(binary, ".note.gnu.gold-version");
}

static bool init_may_be_folded(void *index, usp_module *module) {
    *(bool *)index = names_folding_linker(usp_module_file(module, USP_ROLE_CODE)) ||
                     names_folding_linker(usp_module_file(module, USP_ROLE_DWARF));
    return true;
}

/* The variants of a C++ constructor or destructor differ in the digit after a C or a D. */
static bool are_one_function(const char *a, const char *b) {
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    if (!a[same] || !b[same])
        return a[same] == b[same];
    return usp_starts_with(a, "_Z") && same > 0 && strchr("CD", a[same - 1]) &&
           strchr("012", a[same]) && strcmp(a + same + 1, b + same + 1) == 0;
}

/* Whether a symbol can be that of the function which DWARF calls `function`. A clone has a suffix,
 * and a mangled name holds each identifier after its length. */
static bool may_name(const char *symbol, const char *function) {
    size_t length = strlen(function);
    if (usp_starts_with(symbol, function) && strchr(".@", symbol[length]))
        return true;
    char identifier[MAX_IDENTIFIER_SIZE];
    length = (size_t)usp_min(strcspn(function, "<"), sizeof identifier);
    return usp_starts_with(symbol, "_Z") && !usp_starts_with(function, "_Z") &&
           usp_format(identifier, sizeof identifier, "%zu%.*s", length, (int)length, function) &&
           strstr(symbol, identifier);
}

typedef struct symbols_at_start {
    const usp_function_symbol *items;
    size_t count;
} symbols_at_start;

static symbols_at_start find_symbols_at(const usp_symbol_table *table, uint64_t start) {
    size_t end = usp_vector_count_up_to(&table->symbols, start);
    size_t count = 0;
    while (count < usp_min(end, MAX_COMPARED_SYMBOLS) &&
           table->symbols.items[end - count - 1].start == start)
        count++;
    return (symbols_at_start){table->symbols.items + end - count, count};
}

static bool has_other_function(symbols_at_start symbols, const char *name) {
    for (size_t i = 0; i < symbols.count; i++)
        if (symbols.items[i].name && symbols.items[i].rank != USP_RANK_LABEL &&
            !are_one_function(symbols.items[i].name, name))
            return true;
    return false;
}

/* NULL if no symbol fits the function, or if those of several functions do. */
static const usp_function_symbol *find_own_symbol(symbols_at_start symbols, const char *function) {
    const usp_function_symbol *own = NULL;
    for (size_t i = 0; i < symbols.count; i++) {
        const usp_function_symbol *symbol = &symbols.items[i];
        if (!symbol->name || !may_name(symbol->name, function))
            continue;
        if (own && !are_one_function(own->name, symbol->name))
            return NULL;
        own = symbol;
    }
    return own;
}

bool usp_folded_choose_symbol(usp_symbol_query *query, usp_function_symbol *symbol) {
    static const usp_index_type type = {sizeof(bool), init_may_be_folded, NULL};
    const bool *may_be_folded = usp_module_index(query->module, &type);
    const usp_symbol_table *table = usp_symbol_query_table(query);
    if (!may_be_folded || !table)
        return false;
    usp_symbol *outermost = usp_symbol_query_outermost(query);
    bool is_folded = outermost->flags & USP_SYMBOL_AMBIGUOUS;
    if (query->wants_linker_names && !is_folded && !*may_be_folded)
        return true;
    symbols_at_start symbols = find_symbols_at(table, symbol->start);
    if (!is_folded && !has_other_function(symbols, symbol->name))
        return true;

    /* Stacks want the source's name and do not show USP_SYMBOL_AMBIGUOUS, so a C++ function's own
     * symbol is all that they need. That also serves for functions that GCC has merged, of which
     * the lines say nothing. */
    const usp_function_symbol *own = find_own_symbol(symbols, outermost->function);
    if (!query->wants_linker_names && own && usp_starts_with(own->name, "_Z")) {
        *symbol = *own;
        return true;
    }
    if (!is_folded && *may_be_folded &&
        !usp_dwarf_find_shared_start(query->module, symbol->start, &is_folded))
        return false;
    if (is_folded) {
        outermost->flags |= USP_SYMBOL_AMBIGUOUS;
        *symbol = own ? *own : (usp_function_symbol){0};
    }
    return true;
}
