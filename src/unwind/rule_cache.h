/* Each module's cache of full rules, by offset. Every walker and every process that loads the
 * module shares it, so nothing is parsed twice. Thread-safe, by a lock. */
#ifndef USP_UNWIND_RULE_CACHE_H
#define USP_UNWIND_RULE_CACHE_H

#include "unwind/find_rule.h"

/* False if the answer must not be cached, because memory or the allowance for analysis ran out.
 * `counters` may be NULL. */
bool usp_rule_cache_find(const usp_rule_query *query, usp_found_rule *found,
                         usp_walker_counters *counters);

#endif
