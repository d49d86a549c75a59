/* Corrections to the tables of Wine's ntdll, which are wrong where a thread starts and where it
 * passes between its Windows stack and its Unix stack. */
#ifndef USP_RUNTIME_WINE_RULES_H
#define USP_RUNTIME_WINE_RULES_H

#include "module/rule_query.h"

/* For ntdll.so. */
void usp_wine_amend_unix_rule(const usp_rule_query *query, usp_found_rule *found);
/* For ntdll.dll. False when memory runs out. */
bool usp_wine_amend_windows_rule(const usp_rule_query *query, usp_found_rule *found);

#endif
