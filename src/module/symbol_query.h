/* The question that every source of names answers: which calls are at one offset into a module. */
#ifndef USP_MODULE_SYMBOL_QUERY_H
#define USP_MODULE_SYMBOL_QUERY_H

#include "module/module.h"

#include <unspool/symbol.h>

enum { USP_MAX_INLINE_DEPTH = 256 };

typedef struct usp_symbol_query {
    usp_module *module;
    uint64_t offset;
    bool wants_lines, wants_inlines;
    bool wants_parameters; /* for sources that build a name from its parts */
    /* Name a function by its symbol in the binary, as in "f.cold", choose among aliases as
     * llvm-symbolizer does, and give a local symbol's file where there is no line. Otherwise a
     * function has the name that the source code gave it. */
    bool wants_linker_names;
    bool wants_scopes; /* a C++ name that is not mangled gets its namespaces and classes */
    bool keeps_text;   /* `text` keeps the strings of earlier look-ups until the caller clears it */

    /* For sweeps over a whole module. With `wants_extent`, a source lowers `valid_until` from
     * UINT64_MAX to the next offset at which its answer may differ, even if it has no answer. */
    bool wants_extent;
    uint64_t valid_until;
    /* NULL except during a look-up of symbol/trail.h. If DWARF starts this trail, `valid_until`
     * leaves out changes of line and of inlined call, whether or not the extent is wanted. */
    struct usp_dwarf_trail *trail;

    /* A glance is a look-up that no other is expected to follow. It has the same answer, but scans
     * where others would build an index of the whole module. A query makes at most one. */
    bool is_glance;
    const usp_symbol_table *table_of_glance; /* NULL until it is needed */
    usp_symbol_table excerpt;

    /* The answer, innermost first. Names are as the source has them, mangled or not. Strings are
     * borrowed from the module, or live in `text`. */
    USP_VECTOR(usp_symbol) symbols;
    usp_arena text; /* cleared before each look-up; its allocator serves `symbols` too */
} usp_symbol_query;

/* A source appends nothing if it knows nothing; damage costs only what it hides. False when memory
 * runs out. Thread-safe for distinct queries. */
typedef bool usp_symbol_source_fn(usp_symbol_query *query);

static inline bool usp_symbol_query_add(usp_symbol_query *query, usp_symbol symbol) {
    return usp_vector_push(query->text.allocator, &query->symbols, symbol);
}

/* Lowers `valid_until`. An end that has wrapped around the top of the address space is ignored. */
static inline void usp_symbol_query_limit(usp_symbol_query *query, uint64_t end) {
    if (end > query->offset)
        query->valid_until = usp_min(query->valid_until, end);
}

/* NULL if the answer is still empty. */
static inline usp_symbol *usp_symbol_query_outermost(usp_symbol_query *query) {
    return query->symbols.count ? &query->symbols.items[query->symbols.count - 1] : NULL;
}

/* The module's symbols, or for a glance those around the offset. NULL when memory runs out. */
const usp_symbol_table *usp_symbol_query_table(usp_symbol_query *query);

/* `flags` are those of usp_symbolizer_options. */
usp_symbol_query usp_symbol_query_with_flags(uint32_t flags, const usp_allocator *allocator);
void usp_symbol_query_deinit(usp_symbol_query *query);

#endif
