/* One step of a walk, with every method in its order: the module's rule, then what the target's
 * own code shows, then the frame pointer, then scanning. This defines what a walk yields; the
 * walker's fast path is a shortcut to the same result. */
#ifndef USP_UNWIND_STEP_H
#define USP_UNWIND_STEP_H

#include "unwind/apply.h"
#include "unwind/find_rule.h"

/* How far above sp, or above another frame record, a frame pointer may be and be believed. */
enum { USP_LARGEST_LIKELY_FRAME = 1 << 20 };

typedef enum usp_step_outcome {
    USP_STEP_TAKEN,
    USP_STEP_ENDED,
    USP_STEP_NEEDS_ALL_REGISTERS,
} usp_step_outcome;

/* What the address space knows about a frame's pc. */
typedef struct usp_code_site {
    const usp_mapping *mapping; /* NULL if it is not mapped */
    uint64_t bias;              /* from the module's own addresses to the target's */
    bool is_lasting;            /* the rest holds for as long as the generation does */
    usp_found_rule found;
} usp_code_site;

/* `pc` has its Thumb bit. */
void usp_code_site_find(const usp_walk_target *target, uint64_t pc, bool is_exact,
                        usp_code_site *site);

/* Whether a step tests the caller that this rule leads to, so that no shortcut may apply it. */
bool usp_step_doubts_rule(const usp_walk_target *target, const usp_rule *rule);

/* Whether frame pointers can be followed, and the caller's sp is just above each frame record. */
bool usp_frame_pointer_gives_sp(const usp_walk_target *target);

typedef struct usp_step {
    usp_frame_state caller;      /* if taken */
    usp_end end;                 /* if ended */
    bool callee_is_signal_frame; /* so its pc is no return address */
} usp_step;

/* `is_partial` says that the callee holds fewer registers than could be known. The step then asks
 * for all of them rather than do anything that they might have changed. */
usp_step_outcome usp_step_take(const usp_walk_target *target, const usp_code_site *site,
                               const usp_frame_state *callee, bool is_partial, usp_step *step);

#endif
