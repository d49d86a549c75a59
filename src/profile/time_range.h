/* A range of a profile's time, and the part of each stack's values that falls in it. */
#ifndef USP_PROFILE_TIME_RANGE_H
#define USP_PROFILE_TIME_RANGE_H

#include "profile/view.h"

typedef struct usp_time_range {
    const usp_allocator *allocator;
    uint64_t start, end;           /* on the timeline's clock; the end is not in the range */
    struct usp_timed_part *stacks; /* for each node; NULL if the range has no limits */
    bool is_estimate;              /* the timeline has been thinned */
} usp_time_range;

/* False when memory runs out. */
bool usp_time_range_init(usp_time_range *range, const usp_profile *profile, usp_time_limit since,
                         usp_time_limit until);
void usp_time_range_deinit(usp_time_range *range);

/* Lowers the values of the stack that ends at `node` to their part in the range. False if it has no
 * sample there. */
bool usp_time_range_cut(const usp_time_range *range, uint32_t node, uint64_t *values, size_t count);

/* Cuts the profile's timeline, start and duration to the range. */
void usp_time_range_cut_timeline(const usp_time_range *range, usp_profile *profile);

#endif
