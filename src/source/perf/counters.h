/* The latest totals of the counters that samples read, as with `perf record -e '{a,b}:S'`. Such a
 * sample stands for what each counter has added since it was last read. An inherited counter has
 * one total for each thread. Not thread-safe. */
#ifndef USP_SOURCE_PERF_COUNTERS_H
#define USP_SOURCE_PERF_COUNTERS_H

#include "base/map.h"
#include "format/perf/records.h"

/* Start one as `(usp_perf_counters){.by_thread.allocator = allocator}`. */
typedef struct usp_perf_counters {
    usp_map by_thread; /* for each thread, a map from an event's id to its total */
    size_t count;      /* of totals */
} usp_perf_counters;

/* `tid` is USP_PERF_NO_ID for a counter that all threads share. */
usp_status usp_perf_counters_advance(usp_perf_counters *counters, uint32_t tid,
                                     usp_perf_count count, uint64_t *increase, usp_error *err);

void usp_perf_counters_forget_thread(usp_perf_counters *counters, uint32_t tid);
void usp_perf_counters_deinit(usp_perf_counters *counters);

#endif
