/* The system call that another process's thread is in, or has just left. */
#ifndef USP_SOURCE_PROCESS_LINUX_SYSTEM_CALL_H
#define USP_SOURCE_PROCESS_LINUX_SYSTEM_CALL_H

#include "base/bytes.h"

#include <unspool/machine.h>

enum { USP_CALL_ARGUMENTS = 6, USP_NO_CALL = -1 };

typedef struct usp_system_call {
    usp_cpu cpu;
    int32_t number; /* USP_NO_CALL if the thread entered the kernel in another way */
    uint64_t arguments[USP_CALL_ARGUMENTS];
    int64_t result; /* only for a thread that has stopped */
    uint64_t pc;
} usp_system_call;

/* From the text of /proc/TID/syscall. False if the thread is running, or waits in no call. */
bool usp_parse_waiting_call(usp_bytes text, usp_cpu cpu, usp_system_call *call);

/* The rest are for a thread that the calling thread traces, and that has stopped. They work on x86
 * only: an ARM kernel forgets a call's number and first argument before it stops the thread. */

bool usp_read_stopped_call(uint32_t tid, usp_system_call *call);
/* Gives the thread the registers that `call` describes. */
bool usp_write_stopped_call(uint32_t tid, const usp_system_call *call);

/* Whether the instruction before the pc is the usual one for a system call in the thread's mode. */
bool usp_follows_call_instruction(uint32_t tid, const usp_system_call *call);
/* Makes the thread run that instruction again when it goes on, with this number and arguments. */
bool usp_reissue_call(uint32_t tid, usp_system_call call);

/* Whether the result says that a signal or a stop ended the call before it had done anything. */
bool usp_call_was_interrupted(const usp_system_call *call);

/* The kernel restarts most calls that a stop interrupts, but fails some with EINTR, such as
 * epoll_wait. This has those restarted too, unless a signal handler runs. */
void usp_restart_interrupted_call(uint32_t tid);

#endif
