/* Streams a perf.data recording, from a file or a pipe, through a session, in bounded memory. */
#ifndef USP_SOURCE_PERF_READER_H
#define USP_SOURCE_PERF_READER_H

#include "os/input.h"
#include "source/perf/session.h"

/* Takes over the records of a recording that holds a hardware trace. A CPU's trace may come long
 * after the records that explain it, so none of them can be delivered as they are read. */
typedef struct usp_perf_trace_taker {
    /* Whether the trace is what should be reported, rather than the samples of another event. */
    bool (*wants)(void *state, const usp_perf_trace_info *info);
    /* All chunks will lie in `file`, which is borrowed. */
    usp_status (*start)(void *state, const usp_perf_trace_info *info, usp_mapped_file *file,
                        usp_error *err);
    /* Gets each record of the kernel's, which is borrowed. */
    usp_status (*add_record)(void *state, const usp_perf_record *record, uint64_t position,
                             usp_error *err);
    /* Gets an AUXTRACE record, and all that follows it. */
    usp_status (*add_chunk)(void *state, const usp_perf_record *record, usp_bytes rest,
                            usp_error *err);
    void *state;
} usp_perf_trace_taker;

/* The parts of a recording that could not be read. The session counts its damaged records. */
typedef struct usp_perf_shortfall {
    usp_error cut;          /* where the recording is cut short; USP_OK if it is not */
    uint64_t skipped_bytes; /* in which damage has left no records that can be told apart */
} usp_perf_shortfall;

/* Delivers all samples that can be read. Damage is an error only if it leaves no samples. */
usp_status usp_perf_read(usp_perf_session *session, const char *name, usp_input *input,
                         const usp_perf_trace_taker *taker, usp_perf_shortfall *shortfall,
                         usp_error *err);

#endif
