/* Instruction analysis: the rule for an instruction, from the code around it.
 *
 * Any path from the pc to a return shows where the return address is, and any path from the
 * function's start to the pc shows where it was put. Compiled code has the same frame on all of
 * them, so one will do, feasible or not. The trap is a call that never returns: what follows it is
 * no path at all.
 *
 * Work is bounded. Allocates nothing and takes no locks, though the callbacks may. */
#ifndef USP_UNWIND_ANALYSIS_ANALYSE_H
#define USP_UNWIND_ANALYSIS_ANALYSE_H

#include "unwind/analysis/request.h"

usp_trust usp_analyse(const usp_analysis_request *request, usp_rule *rule);

/* Whether the pc is in the short stub that a process starts with, which has no caller. */
bool usp_analysis_is_in_entry_stub(const usp_analysis_request *request, uint64_t entry);

#endif
