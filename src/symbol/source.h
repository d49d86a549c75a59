/* The debug formats that are sources of names, and the call that asks them in turn. */
#ifndef USP_SYMBOL_SOURCE_H
#define USP_SYMBOL_SOURCE_H

#include "module/symbol_query.h"

usp_symbol_source_fn usp_dwarf_symbols, usp_pdb_symbols, usp_breakpad_symbols;

/* Asks all the sources, and demangles nothing. False when memory runs out. */
bool usp_symbol_query_run(usp_symbol_query *query);

#endif
