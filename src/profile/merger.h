/* Names tallies and adds them to a profile. Each distinct entry of a tally is named once, and in
 * the order of the code, which finds the symbols that it needs still in the CPU's cache. Not
 * thread-safe. */
#ifndef USP_PROFILE_MERGER_H
#define USP_PROFILE_MERGER_H

#include "profile/distinct_keys.h"
#include "profile/frame_maker.h"
#include "profile/tally.h"

/* What one key of a tally has turned into. */
typedef struct usp_named_key {
    uint32_t first_frame, frame_count; /* in the merger's `frames`, outermost first */
    usp_entry_facts facts;
    usp_stack_end end; /* of a root */
    bool is_in_kernel;
    bool is_placed; /* a language's frame that no walk has stepped through, so none ends there */
} usp_named_key;

typedef struct usp_merger {
    usp_context *context;
    bool has_spare_worker; /* the owner sets it while a processor is free to help with naming */
    usp_profile profile;
    usp_frame_maker maker;
    usp_map ending_numbers; /* 1 + an index of the profile's endings, by module name and end */

    /* For the tally at hand. */
    usp_distinct_keys keys;
    USP_VECTOR(usp_named_key) named_keys;
    USP_VECTOR(struct usp_stack_facts) stacks; /* for each node */
    usp_numbers frames;
} usp_merger;

/* Starts an empty profile, which has no columns yet. */
usp_status usp_merger_create(usp_context *context, usp_profile_detail detail, bool with_inlines,
                             usp_merger **merger, usp_error *err);
void usp_merger_destroy(usp_merger *merger);

/* The profile must have the columns of the tally's measure. Naming overwrites the tally's tree, so
 * clear the tally afterwards. */
usp_status usp_merger_add(usp_merger *merger, usp_tally *tally, usp_error *err);

#endif
