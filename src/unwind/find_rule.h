/* Chooses the rule for an instruction of a module, among its tables and what its code shows. */
#ifndef USP_UNWIND_FIND_RULE_H
#define USP_UNWIND_FIND_RULE_H

#include "unwind/table.h"

/* Uses no cache. False if memory ran out, in which case the answer must not be cached. */
bool usp_find_rule(const usp_rule_query *query, usp_found_rule *found);

#endif
