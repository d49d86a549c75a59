/* Keeps samples that wait for their user chain. The kernel can put off walking a thread's user
 * stack until the thread leaves the kernel. It then writes one chain for all samples of that stay,
 * and marks the chain and the samples with the same cookie. A thread may sleep for any time in
 * between, so the samples are copied. Not thread-safe. */
#ifndef USP_SOURCE_PERF_DEFERRED_H
#define USP_SOURCE_PERF_DEFERRED_H

#include "base/map.h"
#include "base/vector.h"
#include "format/perf/records.h"

/* What one event's sample is, beyond what its record says. */
typedef struct usp_perf_occurrence {
    size_t event;
    uint64_t time, period;
    usp_perf_mode mode;
} usp_perf_occurrence;

typedef struct usp_perf_waiting_sample {
    usp_perf_occurrence occurrence;
    uint64_t ip;
    uint32_t pid;
    bool may_be_in_execve;
    size_t kernel_chain_start, kernel_chain_size; /* in its stay's `chains` */
} usp_perf_waiting_sample;

/* A thread's latest stay in the kernel. It is kept after its chain has come, since the thread can
 * be sampled again on its way out. */
typedef struct usp_perf_stay {
    uint32_t tid;
    uint64_t cookie;
    USP_VECTOR(usp_perf_waiting_sample) samples;
    USP_VECTOR(uint8_t) chains;
    bool has_user_chain; /* if so, `chains` holds only the user chain */
} usp_perf_stay;

/* Start one as `(usp_perf_stays){.by_thread.allocator = allocator}`. */
typedef struct usp_perf_stays {
    usp_map by_thread;
    size_t size; /* in bytes */
} usp_perf_stays;

/* NULL if the thread has no stay. */
usp_perf_stay *usp_perf_stays_find(usp_perf_stays *stays, uint32_t tid);
/* The thread must have no stay yet. NULL when memory runs out. */
usp_perf_stay *usp_perf_stays_add(usp_perf_stays *stays, uint32_t tid, uint64_t cookie);
void usp_perf_stays_remove(usp_perf_stays *stays, usp_perf_stay *stay);
/* Removes every stay. `stays` can be used again. */
void usp_perf_stays_clear(usp_perf_stays *stays);

/* Each of these two copies the chain, and is false when memory runs out. */
bool usp_perf_stay_add_sample(usp_perf_stays *stays, usp_perf_stay *stay,
                              usp_perf_waiting_sample sample, usp_bytes kernel_chain);
/* The chain takes the place of the samples. */
bool usp_perf_stay_keep_user_chain(usp_perf_stays *stays, usp_perf_stay *stay, usp_bytes chain);

static inline usp_bytes usp_perf_stay_chains(const usp_perf_stay *stay) {
    return (usp_bytes){stay->chains.items, stay->chains.count};
}

#endif
