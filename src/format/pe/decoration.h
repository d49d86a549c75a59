/* Windows x86 writes a C function's calling convention into its symbol: _cdecl, _stdcall@8,
 * @fastcall@8 and vectorcall@@8. COFF symbols, exports and a PDB's public symbols all have these
 * forms. Specification: Microsoft's "Decorated names". */
#ifndef USP_FORMAT_PE_DECORATION_H
#define USP_FORMAT_PE_DECORATION_H

#include "base/bytes.h"

/* The part of `name` that the source spells. Exports leave out the underscore of _cdecl, so for
 * them `cdecl_has_prefix` is false. A name in Microsoft's C++ mangling is returned whole. */
usp_bytes usp_pe_undecorate_x86(usp_bytes name, bool cdecl_has_prefix);

#endif
