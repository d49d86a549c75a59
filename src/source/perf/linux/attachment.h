/* The events that are open on running threads. An event that is inherited must be bound to a CPU,
 * so there is one for each thread, CPU and rate; those of a CPU share its ring. A cgroup, or the
 * whole machine, takes the place of one thread. */
#ifndef USP_SOURCE_PERF_LINUX_ATTACHMENT_H
#define USP_SOURCE_PERF_LINUX_ATTACHMENT_H

#include "source/perf/linux/bpf/gate.h"
#include "source/perf/linux/event.h"
#include "source/perf/linux/ring.h"

#include <poll.h>

/* The events of one rate are enabled at a time. pace.h says what the fine rate is for. */
typedef enum usp_rate { USP_RATE_ASKED, USP_RATE_FINE, USP_RATE_COUNT } usp_rate;

typedef struct usp_cpu_events {
    USP_VECTOR(int) descriptors[USP_RATE_COUNT];
    size_t ended_count; /* the threads of this many descriptors, from the first, have gone */
    usp_ring ring;
} usp_cpu_events;

typedef struct usp_attachment {
    /* The caller sets these. */
    const usp_allocator *allocator;
    usp_host_cpus cpus;
    struct perf_event_attr event; /* its stack size and watermark are suited to the rings */
    uint32_t fine_frequency;      /* 0 for no fine rate; becomes 0 if descriptors are short */
    bool is_sparse;    /* samples are few, so each one wakes us, and the rings are small */
    usp_bpf_gate gate; /* borrowed; marked closed if an event refuses to run it */

    usp_thread_ids pids;  /* the processes that were attached to */
    size_t refused_count; /* of the descendants, those that we may not sample */
    usp_cpu_events *by_cpu;
    struct pollfd *watched; /* one for each CPU, and one more */
} usp_attachment;

/* Opens disabled events on the options' processes and on all their descendants, or on the options'
 * cgroup or machine. Deinitialise the attachment after a failure too. */
usp_status usp_attachment_open(usp_attachment *attachment, const usp_source_options *options,
                               usp_error *err);
void usp_attachment_deinit(usp_attachment *attachment);

/* Enabling, disabling and reading reach the threads that have inherited the events too. */
void usp_attachment_enable(const usp_attachment *attachment, usp_rate rate);
void usp_attachment_disable(const usp_attachment *attachment, usp_rate rate);
usp_event_totals usp_attachment_read_totals(const usp_attachment *attachment);

/* Waits for a ring to fill, or for the `other` descriptor unless that is -1. Returns whether all
 * threads have gone. */
bool usp_attachment_wait(usp_attachment *attachment, int other, int timeout_ms);

#endif
