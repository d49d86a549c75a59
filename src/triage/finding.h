/* What one input adds to an overview. It borrows from the input's stacks. */
#ifndef USP_TRIAGE_FINDING_H
#define USP_TRIAGE_FINDING_H

#include "snapshot/stacks.h"
#include "triage/inputs.h"

typedef struct usp_finding {
    const usp_triage_input *input;
    const usp_stacks *stacks;
    uint64_t time;
    const char *facets[USP_FACET_COUNT]; /* each may be NULL */
    usp_missing_symbols *missing;        /* their counts are 0 or 1 */
    size_t missing_count;
    unsigned merit; /* how well the input would serve as its group's example */
} usp_finding;

/* Allocates in the stacks' arena. False when memory runs out. */
bool usp_finding_init(usp_finding *finding, const usp_triage_input *input, usp_stacks *stacks);

/* The stack that the signature describes, or NULL. */
const usp_named_stack *usp_signature_stack(const usp_stacks *stacks);

#endif
