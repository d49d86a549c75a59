/* Runs a path's instructions on symbolic values, and keeps count of what it had to assume. */
#ifndef USP_UNWIND_ANALYSIS_TRACE_H
#define USP_UNWIND_ANALYSIS_TRACE_H

#include "unwind/analysis/arguments.h"
#include "unwind/analysis/state.h"

typedef struct usp_passed_call {
    usp_value sp; /* after it */
    bool is_direct;
    bool is_proven;
} usp_passed_call;

typedef struct usp_trace {
    usp_analysis *analysis;
    usp_state state;

    unsigned unproven_calls; /* that may never return */
    unsigned doubts;         /* places where it probably is no path */
    bool crosses_cut;        /* one of them is a call before what looks like a function */
    uint64_t dead_end;       /* if not 0, a return address that it cannot have passed */
    unsigned call_count;
    usp_passed_call latest_calls[4];

    usp_pushes pushes;
    usp_guesses guesses;
    uint64_t popped_registers;
} usp_trace;

void usp_trace_init(usp_trace *trace, usp_analysis *analysis);

/* Runs the search's latest path, up to but without its last instruction. False if it is no path. */
bool usp_trace_follow(usp_trace *trace, const usp_paths *paths);

/* Steps over a call, or through it if it is a helper. False if it never returns. */
bool usp_trace_call(usp_trace *trace, const usp_instruction *call, uint64_t return_address);

/* A helper's rule gives its caller the registers that it returns with, since an epilogue's old ones
 * are gone. One that sets the frame pointer gives those of the call: its frame is not written yet.
 */
static inline bool usp_callee_shows_result(usp_callee callee) {
    return callee.is_helper && !callee.sets_frame_pointer;
}

usp_callee usp_analysis_survey(usp_analysis *analysis, uint64_t address);
usp_callee usp_analysis_callee(usp_analysis *analysis, const usp_instruction *call);

#endif
