/* Chooses the rule for an instruction of a module, among its tables and what its code shows. */
#ifndef USP_UNWIND_FIND_RULE_H
#define USP_UNWIND_FIND_RULE_H

#include "unwind/table.h"

/* Uncached. False if memory ran out, so that the answer should not be kept. */
bool usp_find_rule(const usp_rule_query *query, usp_found_rule *found);

#endif
