/* Qualified names for C++ functions that have no linkage name. GCC gives none to lambdas, to what
 * is in an anonymous namespace, or to templates over those, so `run` could be any class's. */
#ifndef USP_SYMBOL_DWARF_SCOPES_H
#define USP_SYMBOL_DWARF_SCOPES_H

#include "symbol/dwarf/declarations.h"

/* Whether the name of a function that has code in `unit` may lack its scopes. Reads nothing. */
bool usp_dwarf_name_may_lack_scopes(const usp_dwarf_open_unit *unit, const usp_dwarf_name *name);

/* Puts the enclosing namespaces, classes and functions before the name, whose text is then in
 * `arena`. The scopes on the way to it are indexed on first use, and no others. */
bool usp_dwarf_qualify_name(usp_dwarf_name *name, usp_arena *arena);

#endif
