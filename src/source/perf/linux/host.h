/* What /sys and /proc say about this machine's perf events. */
#ifndef USP_SOURCE_PERF_LINUX_HOST_H
#define USP_SOURCE_PERF_LINUX_HOST_H

#include "base/error.h"
#include "base/vector.h"

typedef struct usp_host_cpu {
    int number;
    /* Where cores are of several kinds, each kind has its own counters, and this is their perf
     * type. It is 0 where all cores are alike. */
    uint32_t counters_type;
} usp_host_cpu;

typedef USP_VECTOR(usp_host_cpu) usp_host_cpus;

/* Lists the CPUs that are online, whose numbers need not be consecutive. */
usp_status usp_host_list_cpus(const usp_allocator *allocator, usp_host_cpus *cpus, usp_error *err);

/* The value of kernel.perf_event_max_sample_rate, which the kernel lowers when sampling is slow. */
uint32_t usp_host_highest_rate(const usp_allocator *allocator);

/* False if the kernel has no such tracepoint, or does not let us see it. */
bool usp_host_find_tracepoint(const usp_allocator *allocator, const char *system, const char *name,
                              uint64_t *id);

#endif
