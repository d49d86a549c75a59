/* Labels the samples of running processes with where the processes run: their cgroup, systemd unit,
 * container and pod. A process is looked at once in a period. Not thread-safe. */
#ifndef USP_SOURCE_PERF_LINUX_LABELLER_H
#define USP_SOURCE_PERF_LINUX_LABELLER_H

#include "base/buffer.h"
#include "source/sample.h"

/* What has been found in one period. The maps lead to sets of labels in the arena. */
typedef struct usp_period_labels {
    usp_arena memory;
    usp_map by_process; /* by a hash of the process's id, program and cgroup */
    usp_map by_cgroup;  /* by cgroup id, for processes that are gone before they are looked at */
} usp_period_labels;

typedef struct usp_labeller {
    usp_period_labels current, previous;
    uint64_t host_namespace; /* the mount namespace of the first process, or else ours */
    usp_buffer text;
} usp_labeller;

void usp_labeller_init(usp_labeller *labeller, const usp_allocator *allocator);
void usp_labeller_deinit(usp_labeller *labeller);

/* The labels are valid until the period ends. False when memory runs out. */
bool usp_labeller_label(usp_labeller *labeller, usp_sample *sample);
void usp_labeller_end_period(usp_labeller *labeller);

#endif
