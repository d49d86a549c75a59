/* The call-site table of a function's language-specific data area, in .gcc_except_table: where an
 * exception that passes through each call lands. Borrows the bytes and allocates nothing.
 * Specification: "Exception Handling Tables" in the Itanium C++ ABI's documents. */
#ifndef USP_FORMAT_DWARF_CALL_SITES_H
#define USP_FORMAT_DWARF_CALL_SITES_H

#include "format/dwarf/cfi.h"

/* The address of the FDE's data area; 0 if it has none. */
uint64_t usp_call_sites_address(const usp_cfi_section *frames, const usp_fde *fde);

/* The landing pad of the call that holds `address`, or 0. `area` starts at the address that
 * usp_call_sites_address gives. */
uint64_t usp_call_sites_landing_pad(const usp_cfi_section *area, const usp_fde *fde,
                                    uint64_t address);

#endif
