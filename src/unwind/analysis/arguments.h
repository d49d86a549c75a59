/* Windows x86: how many bytes of arguments a callee pops, when its code is out of sight.
 *
 * A callee pops all or none. The code after the call suggests which, and a frame's size must come
 * out the same from the function's start as from its return, which corrects the guesses. */
#ifndef USP_UNWIND_ANALYSIS_ARGUMENTS_H
#define USP_UNWIND_ANALYSIS_ARGUMENTS_H

#include "unwind/analysis/paths.h"

enum { USP_MAX_GUESSES = 32 };

/* What tells arguments from saved registers. */
typedef struct usp_pushes {
    int32_t argument_size; /* pushed since the last call */
    uint64_t unsaved;      /* the registers that are known to hold the caller's values still */
} usp_pushes;

typedef struct usp_guesses {
    unsigned count;
    int32_t corrections[USP_MAX_GUESSES]; /* from each guess to its alternative */
} usp_guesses;

/* What a push or a pop moves, as a mask; 0 for any other instruction. */
uint64_t usp_pushed_or_popped(const usp_arch *arch, const usp_instruction *instruction);

void usp_pushes_note(usp_pushes *pushes, const usp_arch *arch, const usp_instruction *instruction);

/* Whether the code that a call returns to removes arguments before it does much else. */
bool usp_caller_removes_arguments(usp_analysis *analysis, uint64_t return_address);

/* Guesses what a call pops, and takes its arguments from `pushes`. */
int32_t usp_guess_popped(usp_analysis *analysis, uint64_t return_address, usp_pushes *pushes,
                         usp_guesses *guesses);

/* Finds the fewest corrections that add up to `excess`; false if none do. `popped_more_behind`
 * receives the sum of the corrections that it took from `behind`. */
bool usp_guesses_balance(const usp_guesses *behind, const usp_guesses *ahead, int64_t excess,
                         int32_t *popped_more_behind);

#endif
