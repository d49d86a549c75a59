/* Finds the next record after damage has hidden where it starts, in linear time.
 *
 * Records have no marks between them, so a place is believed only if several records in a row start
 * there. Even that is not enough: the kernel does not clear the unused part of a sample's stack
 * copy, which therefore holds whole records from the ring buffer's previous lap. Those records have
 * been read before, and are recognised by their times. */
#ifndef USP_SOURCE_PERF_SEEKER_H
#define USP_SOURCE_PERF_SEEKER_H

#include "source/perf/feed.h"
#include "source/perf/session.h"

/* Start one as `(usp_perf_seeker){.session = session}`. */
typedef struct usp_perf_seeker {
    usp_perf_session *session;
    uint64_t delivered_time; /* of the last dequeued record; the caller sets it */
    uint64_t compared_times;
} usp_perf_seeker;

/* Moves the feed on by a bounded stretch. `is_done` says that it is at a record, or at its end. */
usp_status usp_perf_seek_record(usp_perf_seeker *seeker, usp_feed *feed, bool *is_done,
                                usp_error *err);

#endif
