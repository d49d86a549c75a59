/* Reads code straight on, without following its branches, to see what comes just before an
 * instruction. */
#ifndef USP_UNWIND_ANALYSIS_LEAD_IN_H
#define USP_UNWIND_ANALYSIS_LEAD_IN_H

#include "unwind/analysis/paths.h"

typedef struct usp_lead_in {
    uint64_t start;     /* from here control falls through to the instruction */
    bool removes_frame; /* since the last call, the stack has shrunk */
    uint64_t restore;   /* if that was by popping a saved register, where; else 0 */
} usp_lead_in;

/* False unless reading from `from` arrives exactly at `to`. */
bool usp_analysis_read_lead_in(usp_analysis *analysis, uint64_t from, uint64_t to,
                               usp_lead_in *lead_in);

/* Whether saved registers are popped shortly before an instruction. Needs no function start. */
bool usp_analysis_follows_restores(usp_analysis *analysis, uint64_t address);

#endif
