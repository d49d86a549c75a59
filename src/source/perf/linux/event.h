/* Chooses the sampling event: the best that this kernel, machine and user can have. It tries, since
 * perf_event_paranoid does not tell the whole story. */
#ifndef USP_SOURCE_PERF_LINUX_EVENT_H
#define USP_SOURCE_PERF_LINUX_EVENT_H

#include "source/source.h"

#include <linux/perf_event.h>

/* The event starts disabled, and its records are timed by CLOCK_MONOTONIC. */
usp_status usp_event_choose(const usp_source_options *options, usp_cpu machine,
                            struct perf_event_attr *event, usp_error *err);

/* Whether perf events are denied to us altogether, as in most containers. */
bool usp_events_are_forbidden(void);

/* A descriptor, or -1 with errno set. */
int usp_event_open(struct perf_event_attr *event, uint32_t thread, int cpu);

/* Explains why that failed. */
usp_status usp_event_fail(int system_error, usp_error *err);

/* How many samples found no room in the buffer, where the kernel tells; else 0. */
uint64_t usp_event_lost(int descriptor);

#endif
