/* Adds profiles up, one at a time, so that only one of them need be in memory. The sum has the
 * columns that all of them have, and times only if all of them do. */
#ifndef USP_PROFILE_COMBINER_H
#define USP_PROFILE_COMBINER_H

#include "base/error.h"
#include "profile/profile.h"

typedef struct usp_combiner {
    usp_profile *sum; /* borrowed */
    bool with_inlines;
    size_t part_count;
    usp_interner module_keys;
    usp_map ending_numbers;
    uint64_t largest_wholes;   /* of each part, added up; no column of the sum has more */
    double weight_of_a_sample; /* while the sum's main column is the number of samples */
} usp_combiner;

/* `sum` is a newly initialised profile with at least USP_DETAIL_LINES, as each part must have. */
void usp_combiner_init(usp_combiner *combiner, usp_profile *sum, bool with_inlines);
void usp_combiner_deinit(usp_combiner *combiner);

/* A part that measures something else than those before it is refused, and the error names both
 * units. After a failure the sum is good only for being deinitialised. */
usp_status usp_combiner_add(usp_combiner *combiner, const usp_profile *part, usp_error *err);

/* Call this after the last part. */
usp_status usp_combiner_finish(usp_combiner *combiner, usp_error *err);

#endif
