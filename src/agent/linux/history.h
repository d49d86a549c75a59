/* The profiles of the latest slices, kept as compressed pprof, from which any recent stretch of
 * time can be put together. So a client that waits for a profile costs the sampling nothing. Times
 * are by usp_monotonic_ns. Thread-safe. */
#ifndef USP_AGENT_LINUX_HISTORY_H
#define USP_AGENT_LINUX_HISTORY_H

#include "base/buffer.h"
#include "os/thread.h"
#include "profile/profile.h"

enum { USP_HISTORY_SECONDS = 600 };

typedef struct usp_past_slice {
    uint64_t start_time, end_time; /* the slices are sorted by `start_time` */
    usp_buffer pprof;
} usp_past_slice;

typedef struct usp_history {
    usp_mutex lock;
    USP_VECTOR(usp_past_slice) slices;
    size_t size; /* in bytes */
} usp_history;

void usp_history_init(usp_history *history);
void usp_history_deinit(usp_history *history);

/* Keeps a copy of a slice's compressed pprof. Slices are added in the order of their times. */
usp_status usp_history_add(usp_history *history, usp_bytes pprof, uint64_t start_time,
                           uint64_t end_time, usp_error *err);

/* When the latest slice has ended; 0 if there is none. */
uint64_t usp_history_end(usp_history *history);

/* The sum of the slices that lie mostly in a stretch, or that hold most of it. USP_E_MISSING if
 * there are none. On success the caller deinitialises the profile. */
usp_status usp_history_merge(usp_history *history, uint64_t since, uint64_t until, usp_profile *sum,
                             usp_error *err);

#endif
