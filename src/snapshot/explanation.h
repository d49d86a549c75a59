/* Watches a walker, and keeps for each step which methods were tried and why each was refused. */
#ifndef USP_SNAPSHOT_EXPLANATION_H
#define USP_SNAPSHOT_EXPLANATION_H

#include "base/arena.h"
#include "base/vector.h"
#include "unwind/attempts.h"

/* The search for one frame's caller, in its order. */
typedef struct usp_explanation {
    size_t count;
    const usp_step_attempt *attempts;
} usp_explanation;

typedef struct usp_explainer {
    usp_arena *arena;                  /* borrowed; holds the attempts and their words */
    USP_VECTOR(usp_explanation) steps; /* of the latest walk */
    bool is_out_of_memory;
} usp_explainer;

/* The walker's walks are explained, and slow, until the explainer is deinitialised. */
void usp_explainer_init(usp_explainer *explainer, usp_walker *walker, usp_arena *arena);
void usp_explainer_deinit(usp_explainer *explainer, usp_walker *walker);

#endif
