/* Samples that have been counted but not named. Counting reads no file, so it can keep up with the
 * kernel. A tally shares nothing with a profile, so another thread can name it. Not thread-safe.
 *
 * The tally's tree has a root for each thread, set of labels and end, and entry keys below that.
 * Where the time decides which generated code a stack was in, the stack has one more node for each
 * sample, which stands for that sample's time. */
#ifndef USP_PROFILE_TALLY_H
#define USP_PROFILE_TALLY_H

#include "profile/entry_keys.h"
#include "profile/profile.h"
#include "source/sample.h"

/* What the stacks under one root have in common. Roots are compared as bytes: the pointers are the
 * source's, and lead to text that never changes. */
typedef struct usp_tally_root {
    const char *process_name, *thread_name;
    const usp_label *labels;
    uint32_t label_count;
    uint32_t pid, tid;
    usp_stack_end end;
} usp_tally_root;

/* Where the last stack went through the tree, for one of its entries. */
typedef struct usp_trail_step {
    uint32_t key, node;
    /* Each flag is set if it is true of this entry or of one of its callers. */
    bool needs_frame_pointer, is_in_jit;
} usp_trail_step;

typedef struct usp_tally {
    usp_profile_detail detail;
    /* Its columns are the measure's, and then the samples' count. */
    usp_call_tree tree;
    usp_interner roots;    /* a root's frame is USP_FIRST_FREE_KEY + its number */
    usp_timeline timeline; /* from USP_DETAIL_TIMES on */
    /* For each root, 1 + the index in `timeline` of its latest run; 0 if it has none. */
    USP_VECTOR(size_t) latest_runs;
    USP_VECTOR(uint64_t) times; /* a time's frame is USP_FIRST_FREE_KEY + its index */
    uint64_t samples_by_frame_pointer, samples_with_doubtful_names;

    usp_tally_root last_root;
    uint32_t last_root_node; /* USP_NO_NODE before the first sample */
    USP_VECTOR(usp_trail_step) trail;
    usp_entry_keys keys;
} usp_tally;

/* NULL when memory runs out. */
usp_tally *usp_tally_create(const usp_allocator *allocator, usp_profile_detail detail);
void usp_tally_destroy(usp_tally *tally);

/* Forgets the samples, but keeps most of their memory for the next ones. */
void usp_tally_clear(usp_tally *tally);

/* All samples of a tally have one measure. False when memory runs out. */
bool usp_tally_add(usp_tally *tally, const usp_sample *sample, const usp_stack *stack);

/* Makes `next` part of the run, if it follows at once and its samples are equal to the run's. */
bool usp_extend_run(usp_timed_sample *run, const usp_timed_sample *next, uint64_t interval_ns);

/* Whether the tally must be named before it takes another sample. */
static inline bool usp_tally_is_full(const usp_tally *tally, size_t most_nodes) {
    return tally->tree.nodes.count >= most_nodes ||
           tally->keys.pages.count >= USP_MAX_KEY_PAGES / 4;
}

#endif
