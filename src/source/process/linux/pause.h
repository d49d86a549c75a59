/* Holds all threads of a process still for a moment, with ptrace. The process sees no signal and
 * loses none, no system call is cut short, and a process that was stopped stays stopped. */
#ifndef USP_SOURCE_PROCESS_LINUX_PAUSE_H
#define USP_SOURCE_PROCESS_LINUX_PAUSE_H

#include "base/error.h"
#include "base/vector.h"
#include "source/process/linux/release.h"

typedef enum usp_hold {
    USP_HOLD_AWAITED,
    USP_HOLD_STOPPED,
    USP_HOLD_BLOCKED, /* it stays in the kernel, so only /proc shows its registers */
    USP_HOLD_REFUSED, /* it may not be traced, or did not stop in time */
    USP_HOLD_GONE,
} usp_hold;

typedef struct usp_held_thread {
    uint32_t id;
    usp_hold hold;
    int stop; /* as waitid describes it */
    usp_release release;
} usp_held_thread;

typedef void usp_paused_fn(void *context, const usp_held_thread *threads, size_t count);

/* Calls `while_paused`, in which ptrace may be used, on a thread of its own. */
usp_status usp_process_pause(const usp_allocator *allocator, uint32_t pid, usp_cpu cpu,
                             usp_paused_fn *while_paused, void *context, usp_error *err);

#endif
