/* One thread's stack with its names, as the writers print it. */
#ifndef USP_SNAPSHOT_NAMED_STACK_H
#define USP_SNAPSHOT_NAMED_STACK_H

#include "snapshot/explanation.h"
#include "source/snapshot.h"

#include <unspool/symbol.h>

/* An address in the target's code. */
typedef struct usp_named_place {
    const usp_loaded_module *loaded; /* NULL if it is in no module */
    uint64_t load_address;
    const char *language; /* whose compiler made the code; NULL for native code */
    size_t symbol_count;
    const usp_symbol *symbols; /* the inlined calls, innermost first, then the function */
    const struct usp_plain_symbol *plain_symbols; /* one for each, if they are at hand; else NULL */
} usp_named_place;

/* Why a frame may be false. */
typedef enum usp_doubt {
    USP_DOUBT_NONE,
    USP_DOUBT_GUESS,   /* it was found by scanning, or one before it was */
    USP_DOUBT_NO_CODE, /* nothing shows that its return address is in code */
} usp_doubt;

/* The calls that an interpreter runs in one frame, innermost first. */
typedef struct usp_interpreted_calls {
    const char *language;
    const usp_symbol *symbols;
    size_t count;
    bool has_gap; /* calls that could not be read follow these */
} usp_interpreted_calls;

typedef struct usp_named_frame {
    usp_frame frame;
    usp_doubt doubt;
    const usp_named_place *place;
    const usp_interpreted_calls *interpreted; /* NULL if there is nothing to tell */
} usp_named_frame;

typedef struct usp_named_stack {
    const usp_saved_thread *thread;
    usp_named_frame *frames;
    size_t frame_count; /* 0 if the thread has no registers */
    usp_end end;
    const usp_interpreted_calls *outer_calls; /* beyond the end of an incomplete walk, or NULL */
    /* For each frame, the search for its caller. NULL unless that was asked for, and walked. */
    const usp_explanation *explanations;
    const usp_registers *registers; /* for each frame; NULL unless they were asked for */
} usp_named_stack;

/* The frames in the middle of a stack that are not shown. */
typedef struct usp_frame_gap {
    size_t first, count;
} usp_frame_gap;

/* Keeps `max_frames` frames, half of them at each end; or all, if that is 0. */
static inline usp_frame_gap usp_named_stack_gap(const usp_named_stack *stack, size_t max_frames) {
    if (max_frames == 0 || stack->frame_count <= max_frames)
        return (usp_frame_gap){stack->frame_count, 0};
    return (usp_frame_gap){max_frames - max_frames / 2, stack->frame_count - max_frames};
}

#endif
