/* A destination with a queue and a thread of its own, so that it can hold up nothing else. Parcels
 * go in order, and one that fails is tried again after ever longer pauses. When the queue is full,
 * the oldest parcels are dropped and counted. Thread-safe. */
#ifndef USP_AGENT_LINUX_OUTBOX_H
#define USP_AGENT_LINUX_OUTBOX_H

#include "agent/linux/destination.h"

enum { USP_MAX_OUTBOXES = 3 };

typedef struct usp_outbox usp_outbox;

typedef struct usp_outboxes {
    usp_outbox *items[USP_MAX_OUTBOXES];
    size_t count;
} usp_outboxes;

typedef struct usp_outbox_counts {
    const char *name; /* of the destination's kind */
    uint64_t delivered_profiles, delivered_bytes;
    uint64_t failed_attempts;
    uint64_t refused_profiles, overflowed_profiles; /* both were dropped */
    uint64_t queued_profiles, queued_bytes;
} usp_outbox_counts;

/* Opens all the destinations that the options name. Close them after a failure too. */
usp_status usp_outboxes_open(usp_outboxes *outboxes, const usp_agent_options *options,
                             usp_error *err);
/* Gives the queues a few seconds to empty, and tells of what was lost. */
void usp_outboxes_close(usp_outboxes *outboxes);

/* Queues the profile for each destination. `pprof` holds what usp_encode_pprof gives for the
 * profile, or is empty and is filled if a destination needs that. The caller frees it. */
usp_status usp_outboxes_add(const usp_outboxes *outboxes, const usp_profile *profile,
                            usp_buffer *pprof, usp_error *err);

usp_outbox_counts usp_outbox_count(usp_outbox *outbox);

#endif
