/* Turns sample records, which come in time order, into weighed samples with their threads' states,
 * and hands those to a sink in batches. A record gives one sample for each event that it reads the
 * count of, or else one for its own event. A sample borrows its record until it has been flushed.
 * Not thread-safe. */
#ifndef USP_SOURCE_PERF_SAMPLES_H
#define USP_SOURCE_PERF_SAMPLES_H

#include "source/perf/counters.h"
#include "source/perf/deferred.h"
#include "source/perf/measures.h"
#include "source/process/processes.h"

typedef struct usp_perf_samples {
    const usp_sample_sink *sink;
    usp_perf_description *description;
    usp_perf_measures *measures;
    usp_processes *processes;
    usp_kernel_code *kernel;

    uint64_t record_count;    /* of all events */
    uint64_t unwanted_count;  /* the samples of events that the user did not ask for */
    uint64_t chainless_count; /* the samples whose deferred chain never came */

    usp_perf_counters counters;
    usp_perf_stays stays;
    size_t batch_count;
    usp_sample batch[USP_SAMPLE_BATCH];
} usp_perf_samples;

/* `samples` is zeroed. All else is borrowed. */
void usp_perf_samples_init(usp_perf_samples *samples, const usp_sample_sink *sink,
                           usp_perf_description *description, usp_perf_measures *measures,
                           usp_processes *processes, usp_kernel_code *kernel);
void usp_perf_samples_deinit(usp_perf_samples *samples);

/* Takes a SAMPLE record. */
usp_status usp_perf_samples_take(usp_perf_samples *samples, const usp_perf_record *record,
                                 uint64_t time, usp_error *err);
/* Takes a CALLCHAIN_DEFERRED record. */
usp_status usp_perf_samples_take_chain(usp_perf_samples *samples, const usp_perf_record *record,
                                       usp_error *err);
/* Call this for a FORK, COMM or EXIT record, before the processes hear of it. */
usp_status usp_perf_samples_note_task(usp_perf_samples *samples, uint32_t type,
                                      const usp_perf_task *task, usp_error *err);

/* Hands over all samples but those that wait for a deferred chain. */
usp_status usp_perf_samples_flush(usp_perf_samples *samples, usp_error *err);
/* Hands over all samples, the waiting ones without their user chains. */
usp_status usp_perf_samples_finish(usp_perf_samples *samples, usp_error *err);

#endif
