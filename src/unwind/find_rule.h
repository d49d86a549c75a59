/* Chooses the rule for an instruction of a module, among its tables and what its code shows. */
#ifndef USP_UNWIND_FIND_RULE_H
#define USP_UNWIND_FIND_RULE_H

#include "unwind/table.h"

/* Asks each table in turn. `source` receives the name of the one that answered. If none does, the
 * error is that of the first that is damaged, or else USP_E_MISSING. */
usp_status usp_find_table_entry(const usp_rule_query *query, usp_table_entry *entry,
                                const char **source, usp_error *err);

/* Uncached. False if memory ran out, so that the answer should not be kept. */
bool usp_find_rule(const usp_rule_query *query, usp_found_rule *found);

#endif
