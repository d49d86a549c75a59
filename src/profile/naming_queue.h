/* Names full tallies and merges them into a profile, on another thread while samples go on being
 * counted. Before any tally is full, that thread opens and indexes the symbols of the code that
 * samples have hit. What it does, and in which order, depends only on the samples, so the profile
 * is the same without the thread. One thread calls these functions. */
#ifndef USP_PROFILE_NAMING_QUEUE_H
#define USP_PROFILE_NAMING_QUEUE_H

#include "profile/preparer.h"
#include "profile/provisional.h"

enum { USP_MAX_QUEUED_TALLIES = 2 };

typedef struct usp_queued_tally {
    usp_job job;
    struct usp_naming_queue *queue;
    usp_tally *tally; /* NULL until it is needed; empty once the job is done */
    uint64_t number;
    bool has_failed;
} usp_queued_tally;

typedef struct usp_naming_queue {
    usp_context *context;
    usp_profile_detail detail;
    bool with_inlines, is_live, has_other_workers;
    usp_background background;
    usp_queued_tally tallies[USP_MAX_QUEUED_TALLIES];
    uint64_t tally_count;

    usp_preparer preparer;
    bool has_named;

    /* While a job is pending, the fields from here on are the background's. */
    usp_merger *merger;
    usp_provisional_profile *provisional; /* of a running program, until a tally is named */
    usp_status status;
    usp_error error;
} usp_naming_queue;

/* `queue` is zeroed, and must stay in place. Reset it before its first use. `is_live` says that the
 * samples are those of a running program. */
void usp_naming_queue_init(usp_naming_queue *queue, usp_context *context, usp_profile_detail detail,
                           bool with_inlines, bool wants_thread, bool is_live);
void usp_naming_queue_deinit(usp_naming_queue *queue);

/* Starts an empty profile. The tally that is being filled must be empty too. */
usp_status usp_naming_queue_reset(usp_naming_queue *queue, usp_error *err);

/* Prepares the symbols for a stack that is in no tally yet. False when memory runs out. */
bool usp_naming_queue_expect(usp_naming_queue *queue, const usp_stack *stack);

/* Works ahead on a sample that has just been added to the tally. False when memory runs out. */
bool usp_naming_queue_prepare(usp_naming_queue *queue, const usp_tally *tally,
                              const usp_sample *sample, const usp_stack *stack);

/* Takes a full tally, and leaves an empty one in its place. If `most_queued` tallies are there
 * already, it waits for one, which bounds the memory should naming be slower than sampling. A
 * failure to name the tally shows in a later call. */
usp_status usp_naming_queue_add(usp_naming_queue *queue, usp_tally **tally, size_t most_queued,
                                usp_error *err);

/* Waits for all that is queued, then names the tally on this thread, and clears it. The caller may
 * then use `merger` until it queues more work. */
usp_status usp_naming_queue_name_now(usp_naming_queue *queue, usp_tally *tally, usp_error *err);

#endif
