/* The indexes that look-ups build on first use, and that a file keeps until it is destroyed. */
#ifndef USP_SYMBOL_DWARF_INDEXES_H
#define USP_SYMBOL_DWARF_INDEXES_H

#include "base/lazy.h"
#include "base/range_index.h"
#include "format/dwarf/lines.h"

typedef struct usp_dwarf_function {
    uint64_t entry; /* its offset in .debug_info */
    usp_lazy calls;
} usp_dwarf_function;

typedef struct usp_dwarf_functions {
    usp_range_index ranges; /* to the list */
    USP_VECTOR(usp_dwarf_function) list;
    bool is_complete;
} usp_dwarf_functions;

typedef struct usp_dwarf_unit_lines {
    usp_dwarf_lines table;
    usp_lazy *paths; /* one for each file */
} usp_dwarf_unit_lines;

/* A namespace, class, function or block that has entries within it. */
typedef struct usp_dwarf_scope {
    uint64_t start, end; /* offsets in .debug_info */
    usp_lazy inner_scopes;
} usp_dwarf_scope;

typedef USP_VECTOR(usp_dwarf_scope) usp_dwarf_scopes;

/* Each takes NULL too. */
void usp_dwarf_scopes_destroy(usp_dwarf_scopes *scopes, const usp_allocator *allocator);
void usp_dwarf_functions_destroy(usp_dwarf_functions *functions, const usp_allocator *allocator);
void usp_dwarf_unit_lines_destroy(usp_dwarf_unit_lines *lines, const usp_allocator *allocator);
void usp_dwarf_range_index_destroy(usp_range_index *ranges, const usp_allocator *allocator);

#endif
