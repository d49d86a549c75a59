/* Finds which of an engine's threads runs the guest, and reads what the scheduler has done with
 * that thread. A stopped guest spins, so its thread is the one that is runnable at every stop. */
#ifndef USP_SOURCE_WASM_LINUX_THREADS_H
#define USP_SOURCE_WASM_LINUX_THREADS_H

#include "source/process/live.h"

typedef enum usp_thread_activity {
    USP_THREAD_ASLEEP,
    USP_THREAD_QUEUED, /* runnable, and waiting for a CPU */
    USP_THREAD_ON_CPU,
} usp_thread_activity;

typedef struct usp_thread_status {
    usp_thread_activity activity;
    /* `cpu_ns` and `arrivals` are 0 where the kernel lacks them; a runnable thread then passes as
     * on a CPU. */
    uint64_t cpu_ns; /* updated when the thread leaves its CPU, and otherwise only at timer ticks */
    uint64_t arrivals; /* on a CPU */

    uint64_t sleeps, preemptions; /* the two ways to leave a CPU */
} usp_thread_status;

/* Returns 0 if the process has gone. */
uint32_t usp_parent_process(uint32_t pid);

/* Start it zeroed, with the allocator and the process set. */
typedef struct usp_guest_thread {
    const usp_allocator *allocator;
    uint32_t pid;
    usp_thread_ids candidates; /* runnable at every stop; the first counts as the guest's */
    usp_thread_status last_status;
    int64_t missed_arrivals;
    uint64_t updates_since_departure; /* of the thread's CPU time */
    usp_buffer text;
} usp_guest_thread;

void usp_guest_thread_deinit(usp_guest_thread *thread);

/* Narrows the candidates, and must be called only while the guest is stopped. Returns whether the
 * thread is the same as before, and in any case gives its status. */
bool usp_guest_thread_confirm(usp_guest_thread *thread, usp_thread_status *status);

/* A thread that is not known, or has gone, passes as asleep. */
usp_thread_status usp_guest_thread_status(usp_guest_thread *thread);

#endif
