/* What look-ups learn about a module's PDB, in three lazy steps: the list of units, one unit's
 * functions, and one function's lines and inlined calls. Thread-safe. */
#ifndef USP_SYMBOL_PDB_INDEX_H
#define USP_SYMBOL_PDB_INDEX_H

#include "base/allowance.h"
#include "format/pdb/types.h"
#include "format/pdb/unit.h"
#include "module/module.h"
#include "symbol/spans.h"

typedef struct usp_pdb_indexed_unit {
    usp_pdb_unit unit;
    usp_lazy *names;  /* for each function: a block from the allocator */
    usp_lazy *bodies; /* for each function, then for each line table: its spans */
} usp_pdb_indexed_unit;

typedef struct usp_pdb_index {
    const usp_pdb *pdb; /* NULL if the module has none */
    usp_module *module;
    const usp_binary *file;
    const usp_allocator *allocator;
    usp_arena arena;
    USP_VECTOR(usp_pdb_unit_header) headers;
    usp_lazy *units;
    usp_pdb_types types, ids;
    usp_allowance allowance; /* for bodies, whose records and lines can overlap */
} usp_pdb_index;

/* Each of these is NULL when memory runs out. */

const usp_pdb_index *usp_pdb_index_of(usp_module *module);
/* `number` is below the count of headers. */
const usp_pdb_indexed_unit *usp_pdb_unit_at(const usp_pdb_index *index, size_t number);

/* The groups of a body's spans. An inlined call's `callees` is a further group. */
enum {
    USP_PDB_OWN_LINES,
    USP_PDB_OWN_CALLS,
};

/* `piece` is one of the unit's functions or, for code that has lines but no function, one of its
 * line tables. A span of an inlined call has the callee's id, and the position within it. */
const usp_spans *usp_pdb_body_of(const usp_pdb_index *index, const usp_pdb_indexed_unit *unit,
                                 const usp_pdb_piece *piece, bool is_function);

#endif
