/* A simulation runs a path's instructions on symbolic values, and counts what it had to assume. */
#ifndef USP_UNWIND_ANALYSIS_SIMULATION_H
#define USP_UNWIND_ANALYSIS_SIMULATION_H

#include "unwind/analysis/arguments.h"
#include "unwind/analysis/state.h"

typedef struct usp_passed_call {
    usp_value sp; /* after the call */
    bool is_direct;
    bool is_proven;
} usp_passed_call;

typedef struct usp_simulation {
    usp_analysis *analysis;
    usp_state state;

    unsigned unproven_calls; /* calls that may never return */
    unsigned doubts;         /* places that the path probably cannot pass */
    bool crosses_cut;  /* one of the doubts is a call just before what looks like a function */
    uint64_t dead_end; /* if not 0, a return address that the path cannot have passed */
    unsigned call_count;
    usp_passed_call latest_calls[4];

    usp_pushes pushes;
    usp_guesses guesses;
    uint64_t popped_registers;
} usp_simulation;

void usp_simulation_init(usp_simulation *sim, usp_analysis *analysis);

/* Runs the search's latest path, up to but without its last instruction. False if it cannot run. */
bool usp_simulation_follow(usp_simulation *sim, const usp_paths *paths);

/* Steps over a call, or through the callee if that is a helper. False if the call never returns. */
bool usp_simulation_call(usp_simulation *sim, const usp_instruction *call, uint64_t return_address);

/* A helper's rule gives the caller the registers that the helper returns with, since the values
 * from before an epilogue are gone. The exception is a helper that sets the frame pointer: its
 * frame is not written yet, so its rule gives the registers as they were at the call. */
static inline bool usp_callee_shows_result(usp_callee callee) {
    return callee.is_helper && !callee.sets_frame_pointer;
}

usp_callee usp_analysis_survey(usp_analysis *analysis, uint64_t address);
usp_callee usp_analysis_callee(usp_analysis *analysis, const usp_instruction *call);

#endif
