/* The walker's inside: its state, and the full walk. */
#ifndef USP_UNWIND_WALKER_H
#define USP_UNWIND_WALKER_H

#include "module/address_space.h"
#include "unwind/callers_frames.h"
#include "unwind/space_rules.h"
#include "unwind/step.h"
#include "unwind/walker_cache.h"

enum {
    USP_LANES = 32,
    USP_LONGEST_TRAIL = 128,

    /* Instructions that analysis may read. Each walk earns some back, so that a walker can serve
     * a recording of any length. */
    USP_ANALYSIS_FOR_AN_INPUT = 1 << 26,
    USP_ANALYSIS_FOR_A_WALK = 1 << 10,
};

/* An observer sees each step of a walk: the look-up for frame `index`, and what was tried, in the
 * target's `attempts`. A walk may start again from frame 0. */
typedef struct usp_step_observer {
    void (*see)(void *context, size_t index, const usp_walk_target *target,
                const usp_frame_state *frame, const usp_rule_lookup *lookup);
    void *context;
} usp_step_observer;

struct usp_walker {
    const usp_allocator *allocator;
    usp_step_observer observer; /* if it is set, walks take no shortcuts */
    bool may_scan;
    usp_allowance analysis_allowance;
    usp_walker_counters counters; /* its `hits` counts the misses too */
    /* The frame addresses of the latest walk that ran alone, innermost first. */
    size_t trail_length;
    uint64_t trail[USP_LONGEST_TRAIL];
    usp_walker_cache cache;
};

static inline void usp_walker_start_input(usp_walker *walker) {
    walker->analysis_allowance = (usp_allowance){.total = USP_ANALYSIS_FOR_AN_INPUT};
}

/* Adds to the allowance for analysis, up to what a new walker has. */
static inline void usp_walker_allow_analysis(usp_walker *walker, uint64_t more) {
    usp_allowance *allowance = &walker->analysis_allowance;
    allowance->total += usp_min(more, USP_ANALYSIS_FOR_AN_INPUT - usp_allowance_left(allowance));
}

/* Checks all of a caller's walk but its target. `walk->size` must equal `size`. */
usp_status usp_walk_check_shape(const usp_walk *walk, uint32_t size, usp_error *err);

/* Runs a valid walk by general steps alone, with all registers. */
void usp_walker_run_fully(usp_walker *walker, usp_walk *walk);
/* The same, in an environment that knows more than the walk's address space does. */
void usp_walker_run_in(usp_walker *walker, const usp_step_environment *environment, usp_walk *walk);

/* For the full walk and the fast path. */

static inline usp_walk_target usp_walk_target_of(usp_walker *walker, const usp_walk *walk) {
    const usp_arch *arch = usp_arch_of(walk->registers->cpu);
    uint64_t pc_mask = usp_arch_word_mask(arch);
    if (arch->has_pointer_auth)
        pc_mask &= ~usp_address_space_pointer_auth_mask(walk->space);
    return (usp_walk_target){.arch = arch,
                             .memory = walk->memory,
                             .pc_mask = pc_mask,
                             .environment = &usp_space_environment,
                             .space = walk->space,
                             .code = walk->memory,
                             .analysis_allowance = &walker->analysis_allowance,
                             .os = walk->space->os,
                             .may_scan = walker->may_scan,
                             .counters = &walker->counters};
}

void usp_walk_first_state(const usp_walk_target *target, const usp_walk *walk,
                          usp_frame_state *state);

static inline usp_walk *usp_walk_at(usp_walk *walks, size_t index, size_t stride) {
    return (usp_walk *)(void *)((uint8_t *)walks + index * stride);
}

static inline usp_frame *usp_walk_frame_at(const usp_walk *walk, size_t index) {
    return (usp_frame *)(void *)((uint8_t *)walk->frames + index * walk->frame_stride);
}

static inline void usp_walk_store_frame(const usp_walk *walk, size_t index, usp_frame frame) {
    usp_frame_store(usp_walk_frame_at(walk, index), walk->frame_stride, frame);
}

/* `pc` has its Thumb bit, if the CPU has one. */
static inline usp_frame usp_frame_of(uint64_t pc, uint64_t thumb_bit, uint64_t sp,
                                     usp_method method, bool is_exact, bool is_assumed) {
    uint32_t thumb = (uint32_t)(pc & thumb_bit);
    return (usp_frame){.pc = pc - thumb,
                       .sp = sp,
                       .method = method,
                       .flags = thumb * USP_FRAME_THUMB | (is_exact ? USP_FRAME_EXACT : 0) |
                                (is_assumed ? USP_FRAME_ASSUMED : 0)};
}

#endif
