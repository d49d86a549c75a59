/* Rules for this process's own code, from the tables and instructions that are in memory already.
 * Async-signal-safe. Addresses are absolute. */
#ifndef USP_SELF_RULES_H
#define USP_SELF_RULES_H

#include "self/host.h"

/* `image` is NULL for generated code, of which only registered tables are asked. False if the stack
 * is too short for the analyser, so that the answer should not be kept. */
bool usp_own_rule_find(const usp_image *image, const usp_rule_query *query, usp_found_rule *found);

/* Code and data anywhere in this process. Each read probes its pages. */
extern const usp_memory usp_own_memory;

/* A copy that sanitizers do not check: a walk reads what belongs to other functions. */
void usp_own_copy(void *buffer, uintptr_t address, size_t size);

#endif
