/* Windows x64: turns the unwind codes of the function around an address into a rule.
 * The codes are exact in a prologue and in the body, but say nothing of epilogues.
 * Takes no locks and allocates nothing. */
#ifndef USP_UNWIND_WINDOWS_X64_RULE_H
#define USP_UNWIND_WINDOWS_X64_RULE_H

#include "format/pe/x64_unwind.h"
#include "unwind/table.h"

/* `address` and the entry's bounds are RVAs. */
usp_status usp_windows_x64_translate(const usp_pe *pe, usp_pe_function function, uint64_t address,
                                     usp_table_entry *entry, usp_error *err);

#endif
