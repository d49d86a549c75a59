/* Chooses the sampling event: the one that the user names, or else the best that this kernel,
 * machine and user can have. It opens events on trial, since perf_event_paranoid does not tell the
 * whole story. */
#ifndef USP_SOURCE_PERF_LINUX_EVENT_H
#define USP_SOURCE_PERF_LINUX_EVENT_H

#include "source/perf/linux/host.h"
#include "source/source.h"

#include <linux/perf_event.h>

/* `cpu` is any of the machine's. The event starts disabled, and its records are timed by the
 * kernel's CLOCK_MONOTONIC. */
usp_status usp_event_choose(const usp_source_options *options, usp_cpu machine, usp_host_cpu cpu,
                            struct perf_event_attr *event, usp_error *err);

/* Makes each sample record its cgroup, if this kernel can. */
void usp_event_ask_for_cgroups(struct perf_event_attr *event, usp_host_cpu cpu);

/* Whether perf events are denied to us altogether, as in most containers. */
bool usp_events_are_forbidden(void);

/* For an event that follows one thread, and is not inherited. */
#define USP_ANY_CPU ((usp_host_cpu){.number = -1})

/* Opens an event on a thread. Returns a descriptor, or -1 with errno set. */
int usp_event_open(struct perf_event_attr event, uint32_t thread, usp_host_cpu cpu);

/* Opens an event on everything that runs on a CPU, within the cgroup whose folder is open as
 * `cgroup` unless that is -1. Returns as usp_event_open does. */
int usp_event_open_wide(struct perf_event_attr event, int cgroup, usp_host_cpu cpu);

/* Explains the errno of a failure to open an event. */
usp_status usp_event_fail(int system_error, usp_error *err);

/* The kernel's totals for an event and all that have inherited it. */
typedef struct usp_event_totals {
    uint64_t running_ns;   /* the CPU time for which it was counting */
    uint64_t lost_samples; /* 0 before Linux 6.0 */
} usp_event_totals;

usp_event_totals usp_event_read_totals(int descriptor);

#endif
