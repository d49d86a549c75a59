/* Which of an engine's threads runs the guest, and how much CPU time that has had. A guest that is
 * stopped spins, so its thread is the one that is found running at every stop. */
#ifndef USP_SOURCE_WASM_LINUX_THREADS_H
#define USP_SOURCE_WASM_LINUX_THREADS_H

#include "source/process/live.h"

typedef struct usp_thread_status {
    bool is_running; /* or waiting for a CPU */
    uint32_t parent;
    uint64_t cpu_ns; /* in coarse ticks */
} usp_thread_status;

/* False if the thread has gone. */
bool usp_thread_status_read(uint32_t pid, uint32_t tid, usp_thread_status *status);

/* Start it zeroed, with the allocator and the process set. */
typedef struct usp_guest_thread {
    const usp_allocator *allocator;
    uint32_t pid;
    usp_thread_ids candidates; /* the first is taken for it */
} usp_guest_thread;

/* Call it while the guest is stopped. Returns whether the choice has changed. */
bool usp_guest_thread_identify(usp_guest_thread *thread);

/* With the finest time that the kernel gives, which may be a timer tick old. */
bool usp_guest_thread_status(const usp_guest_thread *thread, usp_thread_status *status);

#endif
