/* The records that carry an Intel Processor Trace, and those that say whose it is. Borrows the
 * bytes and allocates nothing. Specification: perf_event_open(2), and perf.data-file-format.txt and
 * perf-intel-pt.txt in the kernel's tree. */
#ifndef USP_FORMAT_PERF_TRACE_RECORDS_H
#define USP_FORMAT_PERF_TRACE_RECORDS_H

#include "format/perf/records.h"

/* How the time stamp counter converts to the records' nanoseconds. All zero if it is not known. */
typedef struct usp_perf_clock {
    uint64_t shift, multiplier, zero;
} usp_perf_clock;

/* From a TIME_CONV record. */
usp_perf_clock usp_perf_read_clock(const usp_perf_record *record);
uint64_t usp_perf_clock_time(const usp_perf_clock *clock, uint64_t counter);

/* From an AUXTRACE_INFO record. A mask picks a setting from the event's `config`. */
typedef struct usp_perf_trace_info {
    uint64_t event_type;
    usp_perf_clock clock;
    uint64_t tsc_mask, mtc_period_mask;
    bool is_snapshot;                  /* each chunk is all that a ring buffer held */
    bool is_per_cpu;                   /* rather than per thread */
    uint32_t tsc_ticks, crystal_ticks; /* in the same time */
    uint8_t nominal_ratio;
} usp_perf_trace_info;

/* False if the trace is not Intel's. */
bool usp_perf_read_trace_info(const usp_perf_record *record, usp_perf_trace_info *info);

/* From an AUXTRACE record, which the chunk's bytes follow. */
typedef struct usp_perf_chunk {
    uint64_t size;    /* with the zeros that pad it to a multiple of 8 */
    uint64_t offset;  /* in its CPU's or thread's trace, which has no such padding */
    uint64_t counter; /* the time stamp counter when perf took it */
    uint32_t tid, cpu;
} usp_perf_chunk;

usp_status usp_perf_read_chunk(const usp_perf_record *record, usp_perf_chunk *chunk,
                               usp_error *err);

/* From an AUX record. True if the buffer was full, so that trace is missing after `offset`. */
bool usp_perf_read_trace_loss(const usp_perf_record *record, uint64_t *offset);

/* From an ITRACE_START, SWITCH or SWITCH_CPU_WIDE record. `*thread` holds the record's origin, and
 * receives the thread that runs from now on. False if that is not known. */
bool usp_perf_read_switch(const usp_perf_record *record, usp_perf_origin *thread);

#endif
