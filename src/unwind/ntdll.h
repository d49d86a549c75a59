/* The functions of ntdll.dll that the system enters without a call. Their tables describe ordinary
 * frames, but what lies in the place of the return address is junk. */
#ifndef USP_UNWIND_NTDLL_H
#define USP_UNWIND_NTDLL_H

#include "unwind/find_rule.h"

/* Corrects `found` if the query is for one of them. */
void usp_ntdll_amend_rule(const usp_rule_query *query, usp_found_rule *found);

#endif
