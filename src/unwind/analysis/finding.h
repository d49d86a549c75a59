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

/* From the pc to where the function ends. `pushes` is what is known of those so far. */
void usp_analyse_forward(usp_analysis *analysis, usp_pushes pushes, usp_finding *finding);

/* From the function's start to the pc. `end` is where the function does, or 0 if unknown. */
void usp_analyse_from_start(usp_analysis *analysis, uint64_t start, uint64_t end,
                            usp_finding *finding);

static inline usp_trust usp_trust_at_most(usp_trust trust, usp_trust most) {
    return trust < most ? trust : most;
}

static inline bool usp_analysis_is_sp_based(const usp_analysis *analysis, const usp_rule *rule) {
    return usp_location_is(rule->cfa, USP_LOCATION_VALUE, analysis->arch->sp);
}

/* Fills in all but the rule, which it needs, and `returns`. */
void usp_finding_weigh(usp_finding *finding, const usp_simulation *sim);

/* If the simulation ran into a dead end that is news, notes it, so that a new search avoids it. */
bool usp_simulation_note_dead_end(const usp_simulation *sim);

#endif
