/* The system call that another process's thread is in, or has just left. */
#ifndef USP_SOURCE_PROCESS_LINUX_SYSTEM_CALL_H
#define USP_SOURCE_PROCESS_LINUX_SYSTEM_CALL_H

#include "source/call_names.h"

/* From the text of /proc/TID/syscall. False if the thread is running, or waits in no call. */
bool usp_parse_waiting_call(usp_bytes text, usp_cpu cpu, usp_system_call *call);

/* The functions below are for a thread that the calling thread traces, and that has stopped. */

/* Gives what the registers say. On ARM they do not say whether the thread has left a call at all,
 * and its result has overwritten the first argument, so the call has to be confirmed before it is
 * used. */
bool usp_read_stopped_call(uint32_t tid, usp_system_call *call);
/* Whether the thread has just left this call, by the usual instruction. Completes the arguments.
 * Always false for a 64-bit ARM thread. */
bool usp_confirm_call(uint32_t tid, usp_system_call *call);

/* Gives the thread the registers with which this call returns. */
bool usp_write_stopped_call(uint32_t tid, const usp_system_call *call);
/* Makes the thread run the call's instruction again when it goes on, with its number and
 * arguments. */
bool usp_reissue_call(uint32_t tid, const usp_system_call *call);

/* Whether the result says that a signal or a stop ended the call before it had done anything. */
bool usp_call_was_interrupted(const usp_system_call *call);

/* The kernel restarts most calls that a stop interrupts, but fails some with EINTR, such as
 * epoll_wait. This function restarts those too. It is for stops that no signal with a handler
 * caused. `seen_waiting` is the call that /proc showed just before the stop, or is all zero. */
void usp_restart_interrupted_call(uint32_t tid, const usp_system_call *seen_waiting);

#endif
