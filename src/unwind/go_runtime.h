/* What Go's tables leave out. Its runtime moves between a goroutine's stack and its thread's in
 * functions that are described as if it did not, and nothing marks where either stack starts. */
#ifndef USP_UNWIND_GO_RUNTIME_H
#define USP_UNWIND_GO_RUNTIME_H

#include "unwind/find_rule.h"

/* Corrects `found` if the query is for Go code. False when memory runs out. */
bool usp_go_amend_rule(const usp_rule_query *query, usp_found_rule *found);

#endif
