/* The rules for Go code. Its linker derives unwind tables from pclntab's frame sizes, and loses
 * some of the truth on the way, so we take the sizes themselves. They are all that compiled code
 * needs. Assembly is analysed as well: it may save registers anywhere, or move to another stack. */
#ifndef USP_RUNTIME_GO_RULES_H
#define USP_RUNTIME_GO_RULES_H

#include "runtime/go/native_table.h"
#include "runtime/runtime.h"

/* For both functions, `go` must have a table. */

usp_rule_sources usp_go_rule_sources(const usp_go_binary *go, const usp_rule_query *query);
/* Corrects `found`, which holds what the sources of usp_go_rule_sources gave, if the query is for
 * Go code. */
void usp_go_amend_rule(const usp_go_binary *go, const usp_rule_query *query, usp_found_rule *found);

#endif
