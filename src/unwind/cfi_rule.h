/* Turns DWARF CFI into table entries, wherever the section lies: in a file, in this process, or in
 * a record of generated code. Knows no module, takes no locks and allocates nothing. */
#ifndef USP_UNWIND_CFI_RULE_H
#define USP_UNWIND_CFI_RULE_H

#include "format/dwarf/cfi.h"
#include "unwind/table.h"

/* `base` leads from the query's addresses to the section's. USP_E_MISSING if the FDE does not cover
 * the query. */
usp_status usp_cfi_translate(const usp_cfi_section *section, const usp_fde *fde, uint64_t base,
                             const usp_rule_query *query, usp_table_entry *entry, usp_error *err);

/* Finds and translates the FDE for a query that is in the section's own addresses. Without a
 * `header`, it reads the section from its start. */
usp_status usp_cfi_find_entry(const usp_cfi_section *section, const usp_cfi_header *header,
                              const usp_rule_query *query, usp_table_entry *entry, usp_error *err);

#endif
