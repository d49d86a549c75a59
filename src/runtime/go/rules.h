/* What Go's unwind tables leave out. Its runtime moves between a goroutine's stack and its thread's
 * in functions that are described as if they stayed, and nothing marks where either stack starts.
 */
#ifndef USP_RUNTIME_GO_RULES_H
#define USP_RUNTIME_GO_RULES_H

#include "module/rule_query.h"
#include "runtime/go/native_table.h"

/* Corrects `found` if the query is for Go code. `go` has a table. */
void usp_go_amend_rule(const usp_go_binary *go, const usp_rule_query *query, usp_found_rule *found);

#endif
