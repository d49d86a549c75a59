/* A thread that traces on behalf of its caller. The kernel releases all that a thread traced when
 * that thread ends, and this is the only way to let go of a waiting thread without waking it.
 *
 * The caller waits while the thread works, so the two share their data without locks. For as long
 * as the thread lives, the caller has SIGCHLD and SIGTSTP blocked. */
#ifndef USP_SOURCE_PROCESS_LINUX_TRACING_THREAD_H
#define USP_SOURCE_PROCESS_LINUX_TRACING_THREAD_H

#include "base/error.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

typedef struct usp_tracing_thread {
    bool is_running;
    pthread_t handle;
    uint32_t tid;
    int changes; /* a descriptor that becomes readable when a traced thread stops or ends */
    sigset_t callers_mask;

    sem_t has_work, is_done;
    void (*work)(void *argument);
    bool is_last_work;
    void *argument;
    atomic_bool is_wanted_back; /* the caller has had a signal, so the work should end soon */
    atomic_uint seized_pid;     /* the process that is being seized at this moment, or 0 */
} usp_tracing_thread;

/* False if no thread can be had. */
bool usp_tracing_thread_start(usp_tracing_thread *thread);
/* The thread does `last_work`, unless that is NULL, and ends straight after it: a stop that comes
 * in between goes unanswered. That work must seize nothing. Does nothing unless the thread is
 * running. */
void usp_tracing_thread_end(usp_tracing_thread *thread, void (*last_work)(void *argument),
                            void *argument);

/* Returns when the thread has done the work. */
void usp_tracing_thread_run(usp_tracing_thread *thread, void (*work)(void *argument),
                            void *argument);

/* Whether Ctrl-Z waits to suspend this process, which it does once the thread has been ended. The
 * traced threads would otherwise stand still at their next stop. */
bool usp_tracing_thread_delays_suspension(void);

/* The functions below run on the tracing thread, within its work. */

/* Starts to trace a thread, without stopping it. On false, errno says why. */
bool usp_tracing_thread_seize(usp_tracing_thread *thread, uint32_t pid, uint32_t tid,
                              unsigned options);
/* Makes `changes` unreadable until the next change. */
void usp_tracing_thread_clear_changes(const usp_tracing_thread *thread);

#endif
