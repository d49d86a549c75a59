/* A fast path from an address to its packed rule, for the usual .eh_frame of an ELF file. Where it
 * answers, it gives what usp_rule_pack makes of usp_find_rule's answer, and that rule is in no
 * doubt. Thread-safe. */
#ifndef USP_UNWIND_COMMON_RULE_H
#define USP_UNWIND_COMMON_RULE_H

#include "format/dwarf/cfi_common.h"
#include "unwind/packed_rule.h"

bool usp_find_common_rule(const usp_rule_query *query, usp_packed_rule *packed);

/* The same for the FDE at `offset`, with a query in the section's addresses. `start` receives where
 * the FDE starts. */
bool usp_read_common_rule(const usp_cfi_section *section, uint64_t offset,
                          const usp_rule_query *query, uint64_t *start, usp_packed_rule *packed);

#endif
