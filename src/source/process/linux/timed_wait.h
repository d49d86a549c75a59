/* Timed waits are the system calls that a stop fails with EINTR, and whose timeout starts afresh
 * when they are restarted, such as epoll_wait. A tracer that restarts one has to end it on time.
 * The thread must be traced by the calling thread, and have stopped. */
#ifndef USP_SOURCE_PROCESS_LINUX_TIMED_WAIT_H
#define USP_SOURCE_PROCESS_LINUX_TIMED_WAIT_H

#include "source/process/linux/system_call.h"

typedef struct usp_timed_wait {
    usp_system_call timed_out; /* the call, with the result that says that its time is up */
    uint64_t timeout_ns;
} usp_timed_wait;

/* False unless the stop has interrupted such a call, and that call has a timeout. */
bool usp_timed_wait_recognise(uint32_t tid, usp_timed_wait *wait);

#endif
