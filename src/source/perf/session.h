/* Turns perf records, from a file or from the kernel, into samples that each see the mappings of
 * their own moment. Each CPU writes its own records, so they arrive out of order and wait in a
 * queue. The queue holds pointers only: a stack is never copied. */
#ifndef USP_SOURCE_PERF_SESSION_H
#define USP_SOURCE_PERF_SESSION_H

#include "format/perf/description.h"
#include "source/perf/samples.h"
#include "source/source.h"

typedef struct usp_queued_record {
    uint64_t time;
    const uint8_t *header;
    uint64_t position; /* in the input, for errors and for freeing what was read */
} usp_queued_record;

typedef struct usp_perf_session {
    usp_perf_description description;
    usp_perf_measures measures;
    usp_kernel_code kernel;

    /* The two kinds of record that count losses may both count the same loss. */
    uint64_t lost_records, lost_samples;
    uint64_t throttlings;
    uint64_t damaged_count; /* records that were passed over */
    usp_error first_damage;

    USP_VECTOR(usp_queued_record) queue;
    uint64_t last_time, latest_time;
    uint64_t clock_offset; /* is added to the times of records, to give those of samples */

    usp_processes processes;
    bool knows_machine;
    usp_sample_sink sink;
    usp_perf_samples samples;
} usp_perf_session;

/* `session` is zeroed. Deinitialise it after a failure too. */
usp_status usp_perf_session_init(usp_perf_session *session, const usp_source_options *options,
                                 bool is_live, usp_error *err);
void usp_perf_session_deinit(usp_perf_session *session);

/* Queues a record of the kernel's, if it is of a kind that matters. The record's bytes must stay in
 * place until it is delivered. */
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

/* Counts a record that had to be left out. `why` is static. */
void usp_perf_session_note_damage(usp_perf_session *session, uint64_t position, const char *why);

/* Says in the account what the samples measure, and how many are missing. Fails if no event has the
 * name that the user asked for. */
usp_status usp_perf_session_give_account(usp_perf_session *session, usp_account *account,
                                         usp_error *err);

static inline uint64_t usp_perf_session_lost(const usp_perf_session *session) {
    return usp_max(session->lost_records, session->lost_samples);
}

#endif
