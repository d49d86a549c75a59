/* Fills a profile from walked samples of one measure. Samples are first counted in a tally, which
 * is named whenever it has grown large, and when the profile is asked for. Not thread-safe. */
#ifndef USP_PROFILE_AGGREGATOR_H
#define USP_PROFILE_AGGREGATOR_H

#include "profile/profile.h"
#include "source/account.h"

typedef struct usp_aggregator usp_aggregator;

/* Says when a tally that has grown large is named. */
typedef enum usp_naming_time {
    /* While the tally is still small, which takes the least memory; on another thread if there are
     * workers. */
    USP_NAME_EARLY,
    /* As late as memory allows, and on another thread. Samples that are being taken would be lost
     * while the caller's thread read debug data. */
    USP_NAME_LATE_AND_APART,
    USP_NAME_LATE, /* the same, but on the caller's thread, for owners that are not thread-safe */
} usp_naming_time;

typedef struct usp_profile_options {
    usp_profile_detail detail;
    bool with_inlines;
    usp_naming_time naming_time;
} usp_profile_options;

usp_status usp_aggregator_create(usp_context *context, const usp_profile_options *options,
                                 usp_aggregator **aggregator, usp_error *err);
/* The samples' source must still be alive. */
void usp_aggregator_destroy(usp_aggregator *aggregator);

usp_status usp_aggregator_add(usp_aggregator *aggregator, const usp_sample *sample,
                              const usp_stack *stack, usp_error *err);

/* The nodes in the tree of the stacks that have yet to be named. */
size_t usp_aggregator_count_unnamed(const usp_aggregator *aggregator);

/* Prepares for a stack that will be added later. False when memory runs out. */
bool usp_aggregator_expect(usp_aggregator *aggregator, const usp_stack *stack);

/* Waits until no other thread is reading the owners of the samples so far. */
void usp_aggregator_settle(usp_aggregator *aggregator);

/* Gives the profile of all samples so far, with what their source's account says of them. The
 * profile is borrowed until the next call on the aggregator. The source must still be alive. */
usp_status usp_aggregator_view(usp_aggregator *aggregator, const usp_account *account,
                               usp_profile **profile, usp_error *err);

/* The same, but hands the profile over and starts afresh. The profile then needs neither the
 * aggregator nor the source. On success the caller deinitialises it. */
usp_status usp_aggregator_take(usp_aggregator *aggregator, const usp_account *account,
                               usp_profile *profile, usp_error *err);

/* Starts afresh without making a profile. The next samples may be of another measure. */
usp_status usp_aggregator_reset(usp_aggregator *aggregator, usp_error *err);

#endif
