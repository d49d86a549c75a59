/* Lets a thread go on after a ptrace stop, as if it had never been stopped. If the stop has cut a
 * transfer short, the thread stays traced while it moves the rest of the bytes, and its call then
 * returns the whole count. It runs none of its own code meanwhile.
 *
 * A stop is described by its `si_status` from waitid. Call these functions on the thread that
 * traces. */
#ifndef USP_SOURCE_PROCESS_LINUX_RELEASE_H
#define USP_SOURCE_PROCESS_LINUX_RELEASE_H

#include "source/process/linux/transfer.h"

#include <signal.h>
#include <sys/ptrace.h>

enum {
    USP_STOP_EVENT_SHIFT = 8,
    USP_CALL_STOP = SIGTRAP | 0x80,
    USP_INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << USP_STOP_EVENT_SHIFT,
};

/* The PTRACE_EVENT that the thread has stopped for, or 0. */
static inline int usp_stop_event(int stop) {
    return stop >> USP_STOP_EVENT_SHIFT;
}

/* The signal that the thread was about to take, or 0. */
static inline int usp_stop_signal(int stop) {
    return usp_stop_event(stop) || stop == USP_CALL_STOP ? 0 : stop;
}

/* Whether the thread would have gone on undisturbed, had we not been tracing it. */
bool usp_stop_is_our_doing(uint32_t tid, int stop);

/* All zero before a thread's first stop. */
typedef struct usp_release {
    usp_system_call seen_waiting; /* the caller may set this, from /proc, just before the stop */
    bool is_finishing_transfer;
    bool is_in_call; /* the thread has entered the latest call that we gave it */
    bool is_hurried;
    usp_system_call first_call; /* its result is the count so far */
    usp_transfer transfer;
} usp_release;

/* Starts to trace the thread, and asks it to stop. On false, errno says why. */
bool usp_seize_and_stop(uint32_t tid);

/* Takes the thread's next stop. True once the thread is no longer traced. On false, it will stop
 * again or has been killed. */
bool usp_release_thread(usp_release *release, uint32_t tid, int stop);

/* Takes the next stop of a thread that is to stay traced. On true, the caller must resume the
 * thread. On false, the thread is finishing a transfer and will stop again. */
bool usp_release_mend(usp_release *release, uint32_t tid, int stop);

/* Asks a thread that is finishing a transfer to stop, so that it can be let go. Its call then
 * returns a short count: the bytes that it did move. */
void usp_release_hurry(usp_release *release, uint32_t tid);

#endif
