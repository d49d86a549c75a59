/* What the sources that sample running processes through perf_event_open share: the event, its
 * rings, and the draining of those into a session. Stacks are walked where they lie in the rings.
 *
 * A record that another depends on, as a sample does on its mapping, was complete before the other
 * began. So all that is dated before the rings are looked at can be delivered at once. */
#ifndef USP_SOURCE_PERF_LINUX_LIVE_EVENTS_H
#define USP_SOURCE_PERF_LINUX_LIVE_EVENTS_H

#include "source/perf/linux/attachment.h"
#include "source/perf/linux/lookout.h"

typedef struct usp_live_events {
    usp_source *source;
    usp_perf_session session;
    usp_attachment attachment;
    usp_frame_copier copier;
    usp_lookout lookout;
    uint32_t highest_frequency; /* that the kernel allows */
    /* When a ring was last found full, if the mappings have not been read from /proc since; else
     * 0. */
    uint64_t overflow_time;
    uint64_t next_recovery_time;
    usp_event_totals accounted; /* the kernel's totals when an account was last given */
} usp_live_events;

/* Chooses the event. `events` is zeroed, and stays in place. Deinitialise it after a failure too.
 * `sink` gets the session's samples. A source that has periods watches at length. */
usp_status usp_live_events_init(usp_live_events *events, usp_source *source, usp_sample_sink sink,
                                usp_error *err);
void usp_live_events_deinit(usp_live_events *events);

/* Opens the event, which the caller may have adjusted, on the source's targets. Sampling starts at
 * once, or with the program that is awaited. */
usp_status usp_live_events_start(usp_live_events *events, usp_error *err);

/* Delivers all records up to now. */
usp_status usp_live_events_drain(usp_live_events *events, usp_error *err);

/* For the sink: prepares a sample for the mixer, which adds the frames of languages. Also gives the
 * sample's process. */
usp_status usp_live_events_prepare(usp_live_events *events, usp_sample *sample,
                                   usp_process **process, usp_error *err);

/* Completes the source's account with what has happened since the last one. */
usp_status usp_live_events_give_account(usp_live_events *events, usp_error *err);

#endif
