/* Turns perf records, from a file or from the kernel, into samples that each see the mappings of
 * their own moment. Each CPU writes its own records, so they arrive out of order and wait in a
 * queue. The queue holds pointers only: a stack is never copied. */
#ifndef USP_SOURCE_PERF_SESSION_H
#define USP_SOURCE_PERF_SESSION_H

#include "format/perf/description.h"
#include "source/perf/processes.h"

/* Where the recorded kernel's code was. */
typedef struct usp_kernel_layout {
    usp_address_space *space; /* its modules are names only */
    /* The address of one symbol, by which a symbol list from another boot can be moved. */
    const char *anchor_name; /* NULL if none was recorded */
    uint64_t anchor_address;
} usp_kernel_layout;

typedef struct usp_queued_record {
    uint64_t time;
    const uint8_t *header;
    uint64_t position; /* in the input, for errors and for freeing what was read */
} usp_queued_record;

typedef struct usp_perf_session {
    usp_perf_description description;
    usp_kernel_layout kernel;

    /* The two kinds of record that count losses can both count the same ones. */
    uint64_t lost_records, lost_samples;
    uint64_t throttlings;
    uint64_t sample_count;  /* of all events */
    uint64_t damaged_count; /* records that were passed over */
    usp_error first_damage;

    USP_VECTOR(usp_queued_record) queue;
    uint64_t last_time, latest_time;

    usp_processes processes;
    bool knows_machine;
    usp_sample_sink sink;
    size_t batch_count;
    usp_sample batch[USP_SAMPLE_BATCH];
} usp_perf_session;

/* Set its sink before delivering. */
usp_status usp_perf_session_create(usp_context *context, bool is_live, usp_perf_session **session,
                                   usp_error *err);
void usp_perf_session_destroy(usp_perf_session *session);

/* Queues a record of the kernel's, if it is of a kind that matters. Its bytes must stay in place
 * until it is delivered. */
usp_status usp_perf_session_add(usp_perf_session *session, const usp_perf_record *record,
                                uint64_t position, usp_error *err);

/* Puts the queue in time order. `count` receives how many records are no later than `time`. */
usp_status usp_perf_session_sort(usp_perf_session *session, uint64_t time, size_t *count,
                                 usp_error *err);
/* Acts on a stretch of the sorted queue; its samples have reached the sink on return. */
usp_status usp_perf_session_deliver(usp_perf_session *session, size_t first, size_t count,
                                    usp_error *err);
/* Takes the first `count` records off the queue. */
void usp_perf_session_dequeue(usp_perf_session *session, size_t count);

/* Whether the recording was made under the kernel that runs now, though perhaps not this boot. */
bool usp_perf_session_is_this_kernel(usp_perf_session *session);

static inline uint64_t usp_perf_session_lost(const usp_perf_session *session) {
    return usp_max(session->lost_records, session->lost_samples);
}

#endif
