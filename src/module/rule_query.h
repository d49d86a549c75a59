/* The question that unwind formats and runtimes answer: which rule holds at one instruction of a
 * module. Addresses here are offsets into the module. */
#ifndef USP_MODULE_RULE_QUERY_H
#define USP_MODULE_RULE_QUERY_H

#include "base/allowance.h"
#include "machine/rule.h"
#include "module/module.h"

#include <unspool/walk.h>

typedef struct usp_rule_query {
    usp_module *module;
    const usp_arch *arch;
    uint64_t pc;   /* without the Thumb bit */
    bool is_exact; /* else the pc is a return address */
    bool is_thumb;
    usp_allowance *analysis_allowance; /* for the whole input; NULL if only each query is bounded */
} usp_rule_query;

/* A return address may lie past its function's end, so tables are asked about the call. */
static inline uint64_t usp_query_address(const usp_rule_query *query) {
    return query->is_exact ? query->pc : query->pc - 1;
}

typedef struct usp_found_rule {
    const char *source; /* static, such as "DWARF CFI"; NULL if there is no rule */
    usp_method method;
    usp_end failure; /* why there is no rule */
    usp_rule rule;
} usp_found_rule;

#endif
