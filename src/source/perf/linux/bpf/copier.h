/* Makes the kernel copy, with each sample, the frames that a language keeps on its heap, so that no
 * thread need be stopped for them. That takes BPF, and so privileges. Not thread-safe. */
#ifndef USP_SOURCE_PERF_LINUX_BPF_COPIER_H
#define USP_SOURCE_PERF_LINUX_BPF_COPIER_H

#include "source/perf/linux/bpf/gate.h"
#include "source/perf/linux/bpf/program.h"
#include "source/process/processes.h"

/* All zero is a copier that is not wanted. */
typedef struct usp_frame_copier {
    usp_bpf_gate gate;        /* for the events; open unless there is an obstacle */
    usp_bpf_program *program; /* NULL until a process needs it */
    const char *obstacle;
    uint32_t ring_size;
    usp_frame_copies copies;
} usp_frame_copier;

/* The copier stays in place. `sample_rate` is the most that all processors take in a second. */
void usp_frame_copier_init(usp_frame_copier *copier, const usp_allocator *allocator,
                           uint64_t sample_rate);
void usp_frame_copier_deinit(usp_frame_copier *copier);

/* Stops copying for good. `obstacle` is static text that says why; an earlier obstacle is kept. */
void usp_frame_copier_give_up(usp_frame_copier *copier, const char *obstacle);

static inline bool usp_frame_copier_may_work(const usp_frame_copier *copier) {
    return copier->gate.is_open;
}

static inline bool usp_frame_copier_is_at_work(const usp_frame_copier *copier) {
    return copier->program != NULL;
}

/* Why the copier cannot work, in words that can follow "since". */
static inline const char *usp_frame_copier_obstacle(const usp_frame_copier *copier) {
    return copier->obstacle ? copier->obstacle : "BPF is turned off";
}

/* Starts copying the frames of this process and of its forks, if that can be done. */
void usp_frame_copier_cover(usp_frame_copier *copier, usp_process *process);

/* Fetches the copies of all samples that are in the rings by now. */
void usp_frame_copier_collect(usp_frame_copier *copier);

#endif
