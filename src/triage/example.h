/* Copies what a group shows of one input, so that the input and its modules can be closed. */
#ifndef USP_TRIAGE_EXAMPLE_H
#define USP_TRIAGE_EXAMPLE_H

#include "triage/finding.h"

/* Replaces what the example holds. Its arena must have an allocator. False when memory runs out. */
bool usp_example_set(usp_example *example, const usp_finding *finding);

#endif
