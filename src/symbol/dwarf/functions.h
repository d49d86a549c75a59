/* A unit's functions, and the calls that were inlined into each. */
#ifndef USP_SYMBOL_DWARF_FUNCTIONS_H
#define USP_SYMBOL_DWARF_FUNCTIONS_H

#include "symbol/dwarf/file.h"

/* Most of a unit describes types, and nearly all functions lie outside types. Unless `must_be_all`,
 * the functions within types and within other functions may be left out. */
const usp_dwarf_functions *usp_dwarf_functions_of(usp_dwarf_open_unit *unit, bool must_be_all);

typedef struct usp_dwarf_call {
    uint32_t entry;  /* from the function's entry */
    uint32_t caller; /* an earlier call of the list */
} usp_dwarf_call;

/* Code with one innermost call, up to the start of the next stretch. */
typedef struct usp_dwarf_stretch {
    uint32_t start; /* from the base */
    uint32_t call;
} usp_dwarf_stretch;

typedef struct usp_dwarf_calls {
    uint64_t base;
    size_t stretch_count;
    usp_dwarf_stretch *stretches;
    usp_dwarf_call *list; /* in the order of their entries; call 0 is the function itself */
} usp_dwarf_calls;

/* The innermost call at `address`. Lowers `*valid_until` to where that changes. */
uint32_t usp_dwarf_call_at(const usp_dwarf_calls *calls, uint64_t address, uint64_t *valid_until);

const usp_dwarf_calls *usp_dwarf_calls_of(usp_dwarf_open_unit *unit, usp_dwarf_function *function);

#endif
