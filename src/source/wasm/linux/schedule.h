/* Decides when a guest owes a sample.
 *
 * Samples fall at random points of the guest's own time, which stands still while the guest is
 * stopped or waits for a CPU. Each point belongs to the first poll after it, and a point that falls
 * while the guest sleeps is dropped. Nothing that the guest does moves a point, so its stops cannot
 * bring the samples into step with its work. This file only computes: the caller looks at the
 * guest's thread when told to, and passes on what it saw. */
#ifndef USP_SOURCE_WASM_LINUX_SCHEDULE_H
#define USP_SOURCE_WASM_LINUX_SCHEDULE_H

#include "source/wasm/linux/threads.h"

typedef struct usp_guest_schedule {
    uint64_t interval_ns; /* the mean distance between points */
    uint64_t random;
    int64_t to_next_point;  /* in nanoseconds of the guest's time */
    int64_t lead_ns;        /* how long before a point its look begins */
    uint64_t owed;          /* points that have passed; the caller takes them */
    uint64_t missed;        /* points that passed unseen, and are not owed yet */
    usp_thread_status seen; /* at the last look, with our estimate of the exact CPU time */
    uint64_t seen_at;
    bool was_late;      /* the last look */
    bool has_lost_time; /* points were dropped after a long absence; the caller clears this */
} usp_guest_schedule;

void usp_guest_schedule_init(usp_guest_schedule *schedule, uint64_t interval_ns, uint64_t seed);

/* The monotonic time at which the next point is reached, if the guest keeps a CPU until then. */
uint64_t usp_guest_schedule_next_look(const usp_guest_schedule *schedule);

/* Takes a look at a guest that has not stopped since the last look. */
void usp_guest_schedule_advance(usp_guest_schedule *schedule, usp_thread_status status,
                                uint64_t now);

/* Takes a look at a guest that stopped at the time `stopped_at`, and is about to be released. */
void usp_guest_schedule_skip_stop(usp_guest_schedule *schedule, usp_thread_status status,
                                  uint64_t stopped_at, uint64_t now);

/* Starts afresh from this look, for a thread that the last look says nothing about. */
void usp_guest_schedule_restart(usp_guest_schedule *schedule, usp_thread_status status,
                                uint64_t now);

#endif
