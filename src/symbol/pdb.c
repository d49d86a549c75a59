/* This format is not read yet. */
#include "symbol/source.h"

bool usp_pdb_symbols(usp_symbol_query *query) {
    (void)query;
    return true;
}
