/* The functions of ntdll whose tables mislead. The system enters some without a call, so what lies
 * in the place of their return address is junk; and one of Wine's is described wrongly. */
#ifndef USP_UNWIND_NTDLL_H
#define USP_UNWIND_NTDLL_H

#include "unwind/find_rule.h"

/* Corrects `found` if the query is for one of them. */
void usp_ntdll_amend_rule(const usp_rule_query *query, usp_found_rule *found);

#endif
