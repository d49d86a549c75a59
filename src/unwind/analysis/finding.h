/* The two directions of analysis, and what each finds. */
#ifndef USP_UNWIND_ANALYSIS_FINDING_H
#define USP_UNWIND_ANALYSIS_FINDING_H

#include "unwind/analysis/simulation.h"

typedef struct usp_finding {
    usp_trust trust;
    bool returns;         /* its path ended in a return instruction */
    bool crosses_cut;     /* its path may have run from one function into the next */
    unsigned risk;        /* among findings of one trust, less is better */
    usp_pushes pushes;    /* at the end of its path */
    uint64_t saved;       /* registers that must be on the stack at the pc */
    bool loses_registers; /* some that a function must preserve are nowhere to be found */
    usp_guesses guesses;
    bool rests_on_guesses;
    int64_t frame_size; /* from a start: how far sp is below the CFA; negative if unknown */
    uint64_t pointers_into_frame; /* from a start: the registers that hold addresses on the stack */
    bool has_stored_sp;           /* from a start: the stack holds an address on the stack */
    usp_rule rule;
} usp_finding;

/* Analyses from the pc to the function's end. `pushes` is what is known to be pushed at the pc. */
void usp_analyse_forward(usp_analysis *analysis, usp_pushes pushes, usp_finding *finding);

/* Analyses from the function's start to the pc. `end` is the function's end, or 0 if unknown. */
void usp_analyse_from_start(usp_analysis *analysis, uint64_t start, uint64_t end,
                            usp_finding *finding);

static inline usp_trust usp_trust_at_most(usp_trust trust, usp_trust most) {
    return trust < most ? trust : most;
}

static inline bool usp_analysis_is_sp_based(const usp_analysis *analysis, const usp_rule *rule) {
    return usp_location_is(rule->cfa, USP_LOCATION_VALUE, analysis->arch->sp);
}

/* Sets the finding's trust, and the facts by which findings are compared, from the simulation and
 * from `finding->rule`, which must be set. */
void usp_finding_weigh(usp_finding *finding, const usp_simulation *sim);

/* Notes the dead end that the simulation ran into, so that a new search avoids it. False if there
 * was none, or the list is full. */
bool usp_simulation_note_dead_end(const usp_simulation *sim);

#endif
