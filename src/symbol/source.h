/* What every source of names offers: the calls at one offset into a module. */
#ifndef USP_SYMBOL_SOURCE_H
#define USP_SYMBOL_SOURCE_H

#include "module/module.h"

#include <unspool/symbol.h>

typedef struct usp_symbol_query {
    usp_module *module;
    uint64_t offset;
    bool wants_lines, wants_inlines;
    bool wants_parameters; /* for sources that build a name from its parts */
    /* Name a function by its symbol in the binary, as in "f.cold", choose among aliases as
     * llvm-symbolizer does, and give a local symbol's file where there is no line. Otherwise a
     * function has the name that the source code gave it. */
    bool wants_linker_names;
    bool keeps_text; /* of earlier look-ups, until the caller clears it */

    /* For sweeps over a whole module. If it is wanted, a source lowers `valid_until`, which starts
     * at UINT64_MAX, to the next offset at which its answer may differ; also when it has none. */
    bool wants_extent;
    uint64_t valid_until;

    /* The answer, innermost first. Names are as the source has them, mangled or not. Strings are
     * borrowed from the module, or live in `text`. */
    USP_VECTOR(usp_symbol) symbols;
    usp_arena text; /* cleared before each look-up; its allocator serves `symbols` too */
} usp_symbol_query;

/* Appends nothing if it knows nothing; damage costs only what it hides. False when memory runs
 * out. Thread-safe for distinct queries. */
typedef bool usp_symbol_source_fn(usp_symbol_query *query);

usp_symbol_source_fn usp_dwarf_symbols, usp_pdb_symbols, usp_breakpad_symbols, usp_go_symbols;

/* Asks all the sources, and demangles nothing. False when memory runs out. */
bool usp_symbol_query_run(usp_symbol_query *query);

static inline bool usp_symbol_query_add(usp_symbol_query *query, usp_symbol symbol) {
    return usp_vector_push(query->text.allocator, &query->symbols, symbol);
}

/* Lowers `valid_until`. An end that has wrapped around the top of the address space is none. */
static inline void usp_symbol_query_limit(usp_symbol_query *query, uint64_t end) {
    if (end > query->offset)
        query->valid_until = usp_min(query->valid_until, end);
}

/* NULL if there is none yet. */
static inline usp_symbol *usp_symbol_query_outermost(usp_symbol_query *query) {
    return query->symbols.count ? &query->symbols.items[query->symbols.count - 1] : NULL;
}

/* `flags` are those of usp_symbolizer_options. */
usp_symbol_query usp_symbol_query_with_flags(uint32_t flags, const usp_allocator *allocator);
void usp_symbol_query_deinit(usp_symbol_query *query);

#endif
