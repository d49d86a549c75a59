/* The index of a recording that holds an Intel Processor Trace: where each CPU's or thread's trace
 * lies in the file, which thread ran when, and the records that change processes. The trace itself
 * is not read here. */
#ifndef USP_SOURCE_PT_RECORDING_H
#define USP_SOURCE_PT_RECORDING_H

#include "source/perf/reader.h"

typedef struct usp_pt_chunk {
    usp_bytes bytes;
    uint64_t offset;  /* in its stream */
    uint64_t counter; /* the time stamp counter, soon after */
    bool follows_loss;
} usp_pt_chunk;

/* A thread has the CPU from this time on. */
typedef struct usp_pt_turn {
    uint64_t time;
    uint32_t pid, tid;
    uint64_t end_time; /* UINT64_MAX if only the next turn ends it */
} usp_pt_turn;

/* The trace of one CPU, or of one thread. */
typedef struct usp_pt_stream {
    uint32_t id;
    USP_VECTOR(usp_pt_chunk) chunks;
    USP_VECTOR(usp_pt_turn) turns; /* of a CPU */
    USP_VECTOR(uint64_t) losses;   /* the offsets at which its buffer was full */
} usp_pt_stream;

/* A mapping, a name, or the start or end of a thread. */
typedef struct usp_pt_change {
    uint64_t time;
    const uint8_t *header; /* NULL once it has been made */
    uint64_t position;
} usp_pt_change;

typedef struct usp_pt_recording {
    usp_perf_session *session;
    const char *wanted_event; /* NULL for any */

    usp_mapped_file *file; /* NULL unless the recording is of a trace */
    usp_perf_trace_info info;
    size_t event;
    uint64_t size;  /* of all chunks */
    bool has_times; /* in the trace and in the records alike */
    USP_VECTOR(usp_pt_stream) streams;
    USP_VECTOR(usp_pt_change) changes;
    usp_map pid_by_tid; /* if the streams are threads' */

    usp_map stream_by_id;
    usp_arena records;
    uint64_t records_size;
} usp_pt_recording;

/* The session and the event's name are borrowed. */
void usp_pt_recording_init(usp_pt_recording *recording, usp_perf_session *session,
                           const char *wanted_event);
void usp_pt_recording_deinit(usp_pt_recording *recording);

/* The callbacks through which usp_perf_read fills the index. */
usp_perf_trace_taker usp_pt_recording_taker(usp_pt_recording *recording);

/* Puts everything in order, and joins the chunks. */
usp_status usp_pt_recording_finish(usp_pt_recording *recording, usp_error *err);

static inline const usp_allocator *usp_pt_recording_allocator(const usp_pt_recording *recording) {
    return recording->records.allocator;
}

static inline const usp_perf_event *usp_pt_recording_event(const usp_pt_recording *recording) {
    return &recording->session->description.events.items[recording->event];
}

#endif
