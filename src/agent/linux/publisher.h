/* Names an agent's slices on a thread of its own, adds them up to intervals, and hands each
 * interval to the outboxes. It may wait for a debug file or a server, which the sampling thread
 * never does. Only the sampling thread calls these functions, unless they say otherwise. */
#ifndef USP_AGENT_LINUX_PUBLISHER_H
#define USP_AGENT_LINUX_PUBLISHER_H

#include "agent/linux/history.h"
#include "agent/linux/outbox.h"
#include "agent/linux/slicer.h"
#include "os/background.h"
#include "profile/combiner.h"

/* Of all the slices that have been named. */
typedef struct usp_agent_totals {
    uint64_t profiles; /* of intervals */
    uint64_t samples, incomplete_samples, lost_samples, torn_reads;
    uint64_t cpu_ns, sampled_cpu_ns; /* `cpu_ns` is 0 if it is not known */
} usp_agent_totals;

typedef struct usp_publisher {
    const usp_agent_options *options;
    const usp_outboxes *outboxes;
    usp_history *history; /* NULL if nothing is served */
    usp_background background;
    usp_job job;

    /* While the job is pending, these are the background's. */
    usp_slice *slice;
    bool ends_interval;
    usp_profile interval;
    usp_combiner combiner; /* has no parts between two intervals */
    usp_map told_lines;    /* by their hashes */
    uint64_t trim_time;

    usp_mutex lock; /* for the totals */
    usp_agent_totals totals;
} usp_publisher;

/* The publisher stays in place, and borrows all the rest. */
void usp_publisher_init(usp_publisher *publisher, const usp_agent_options *options,
                        const usp_outboxes *outboxes, usp_history *history);
void usp_publisher_deinit(usp_publisher *publisher);

bool usp_publisher_is_busy(usp_publisher *publisher);
void usp_publisher_await(usp_publisher *publisher);

/* Takes over the slice. The publisher must not be busy. A failure loses the slice's interval, and
 * is logged. */
void usp_publisher_add(usp_publisher *publisher, usp_slice *slice, bool ends_interval);

/* Any thread may call this. */
usp_agent_totals usp_publisher_totals(usp_publisher *publisher);

#endif
