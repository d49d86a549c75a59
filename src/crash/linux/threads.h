/* Stops the other threads of this process, to learn their registers. Async-signal-safe. */
#ifndef USP_CRASH_LINUX_THREADS_H
#define USP_CRASH_LINUX_THREADS_H

#include "crash/linux/crash.h"

#include <unspool/machine.h>

typedef struct usp_own_thread {
    uint32_t id;
    char name[16];
    /* Of a thread that could not be stopped, at most the pc and sp are known. */
    usp_registers registers;
    uint32_t flags;
    uintptr_t descriptor; /* its pthread_t, or 0 */
    stack_t alternate_stack;
} usp_own_thread;

/* Returns the number of threads, of which the caller is the first. It waits for at most a second
 * after the latest thread has stopped. One thread at a time may call it. */
size_t usp_threads_stop(const usp_own_crash *crash);
void usp_threads_describe(size_t index, usp_own_thread *thread);

void usp_threads_release(void);
/* Threads that are still stopped go on if the process outlives the next seconds after all. */
void usp_threads_release_soon(void);

/* Tells usp_threads_stop the registers of a thread that waits in the crash handler. Such a thread
 * has all signals blocked, so the stop signal cannot reach it. */
void usp_threads_answer(const ucontext_t *context);

#endif
