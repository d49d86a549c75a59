/* The functions of ntdll.dll, whether it is Windows' own or Wine's. */
#ifndef USP_RUNTIME_NTDLL_H
#define USP_RUNTIME_NTDLL_H

#include "module/rule_query.h"

bool usp_module_is_ntdll(usp_module *module);

/* Sets `*name` to the symbol of the function that a query is in, or to "". False when memory runs
 * out. */
bool usp_ntdll_find_function(const usp_rule_query *query, const char **name);
/* Compares without the decoration that x86 gives to the symbol of a stdcall function. */
bool usp_ntdll_is_function(const char *symbol, const char *name);

/* Makes `found` say that a thread starts here. */
void usp_ntdll_mark_thread_start(const usp_rule_query *query, usp_found_rule *found);

#endif
