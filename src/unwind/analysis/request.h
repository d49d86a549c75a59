/* What the analyser is asked, and how far its answer can be trusted. */
#ifndef USP_UNWIND_ANALYSIS_REQUEST_H
#define USP_UNWIND_ANALYSIS_REQUEST_H

#include "base/allowance.h"
#include "machine/instruction.h"
#include "machine/rule.h"

/* Without Thumb bits. */
typedef struct usp_code_range {
    uint64_t start, end;
} usp_code_range;

typedef struct usp_function_bounds {
    usp_code_range range;
    bool may_hold_others; /* its end is only where the next known function starts */
    bool is_fragment;     /* it is jumped to with a frame in place */
} usp_function_bounds;

typedef struct usp_analysis_request {
    const usp_arch *arch;
    const usp_convention *convention;
    const usp_memory *code;
    uint64_t pc;   /* with its Thumb bit */
    bool is_exact; /* else it is a return address */

    /* The rest may be zero. */

    usp_code_range entry; /* what the table's entry around the pc covers */
    bool entry_starts_function;
    /* A table has the rule unless the pc is in an epilogue, so nothing else need be found. */
    bool seeks_only_epilogue;

    /* The instructions that all requests about one input may read. A request that finds any left
     * runs to its own limit, so an answer never depends on how much was left. */
    usp_allowance *allowance;

    void *context;
    bool (*find_function)(void *context, uint64_t address, usp_function_bounds *function);
    /* The highest address from `lowest` to `address` that is the target of a direct call, or 0. */
    uint64_t (*find_called)(void *context, uint64_t lowest, uint64_t address);
    /* The rule that a table gives for a return address. */
    bool (*describe_call)(void *context, uint64_t return_address, usp_rule *rule);
} usp_analysis_request;

static inline bool usp_analysis_is_refused(const usp_analysis_request *request) {
    return request->allowance && usp_allowance_is_spent(request->allowance);
}

typedef enum usp_trust {
    USP_TRUST_NONE,    /* there is no rule */
    USP_TRUST_WEAK,    /* the code can be read in another way too */
    USP_TRUST_LIKELY,  /* it holds if the functions called on the way behave as most do */
    USP_TRUST_CERTAIN, /* it rests on instructions and tables alone */
} usp_trust;

#endif
