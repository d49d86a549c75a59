/* Rules for this process's own code, from the tables and instructions that are in memory already.
 * Async-signal-safe. Addresses are absolute. */
#ifndef USP_SELF_RULES_H
#define USP_SELF_RULES_H

#include "format/dwarf/cfi.h"
#include "self/host.h"
#include "unwind/find_rule.h"

/* `image` is NULL for generated code, of which only registered tables are asked. False if the stack
 * is too short for the analyser, so that the answer should not be kept. */
bool usp_own_rule_find(const usp_image *image, const usp_rule_query *query, usp_found_rule *found);

/* Code and data anywhere in this process. Each read probes its pages. */
extern const usp_memory usp_own_memory;

/* For hosts: the entry from an .eh_frame, which is read from its start if `header` is NULL. */
usp_status usp_own_cfi_find(const usp_cfi_section *section, const usp_cfi_header *header,
                            const usp_rule_query *query, usp_table_entry *entry);

/* A copy that sanitizers do not check: a walk reads what belongs to other functions. */
void usp_own_copy(void *buffer, uintptr_t address, size_t size);

#endif
