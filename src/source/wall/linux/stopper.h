/* Stops single threads with ptrace, without waiting for them, and lets them go again. A thread is
 * traced only for that moment: Wine and debuggers cannot attach to one that has a tracer.
 * Stops are looked at and never consumed, so a signal survives even our being killed. */
#ifndef USP_SOURCE_WALL_LINUX_STOPPER_H
#define USP_SOURCE_WALL_LINUX_STOPPER_H

#include "base/error.h"
#include "source/process/linux/release.h"

#include <pthread.h>
#include <stdatomic.h>

enum { USP_MAX_HELD_THREADS = 1024 };

typedef struct usp_stopper {
    uint32_t own_child; /* which its parent reaps; 0 if there is none */
    size_t count;

    /* A thread that execs waits for its dead siblings to be reaped, while holding a lock that
     * seizing it takes. So another thread of ours reaps those too. */
    atomic_uint held[USP_MAX_HELD_THREADS]; /* 0 in a free slot */
    atomic_bool is_ending;
    bool has_reaper;
    pthread_t reaper;
} usp_stopper;

typedef enum usp_stop {
    USP_STOP_AWAITED,
    USP_STOP_REACHED,
    USP_STOP_GONE, /* it has ended, or taken its process's id by an exec, and is no longer held */
} usp_stop;

/* Fails, with advice, unless we have the right to trace the process. Does not touch it. */
usp_status usp_check_right_to_trace(uint32_t pid, usp_error *err);

/* `stopper` is all zero. `own_child` may be 0. */
usp_status usp_stopper_init(usp_stopper *stopper, uint32_t own_child, usp_error *err);
void usp_stopper_deinit(usp_stopper *stopper);

/* Asks the thread to stop. Once this returns, the thread runs none of its own code. False if it
 * cannot be traced now. */
bool usp_stopper_hold(usp_stopper *stopper, uint32_t tid);
/* Whether a held thread has taken the id `tid` through an exec. If so, it is held under that id. */
bool usp_stopper_reclaim(usp_stopper *stopper, uint32_t tid);

/* Does not wait: SIGCHLD tells of a change. `stop` receives the status of a stop. */
usp_stop usp_stopper_check(usp_stopper *stopper, uint32_t tid, int *stop);
/* For a thread that has stopped. False if it is still held: it has a transfer to finish, or was
 * killed meanwhile. */
bool usp_stopper_release(usp_stopper *stopper, uint32_t tid, int stop, usp_release *release);

#endif
