/* The registers of another process's thread, in the mode that it runs in. */
#ifndef USP_SOURCE_PROCESS_LINUX_REGISTERS_H
#define USP_SOURCE_PROCESS_LINUX_REGISTERS_H

#include "base/bytes.h"

#include <unspool/machine.h>

/* From the text of /proc/TID/syscall: the pc, sp and a system call's arguments. False if the thread
 * is running. */
bool usp_parse_blocked_registers(usp_bytes text, usp_cpu cpu, usp_registers *registers);

/* The rest are for a thread that the calling thread traces, and that has stopped. */

/* `flags` receives the status register. */
bool usp_read_stopped_registers(uint32_t tid, usp_registers *registers, uint32_t *flags);
bool usp_read_pointer_auth_mask(uint32_t tid, uint64_t *mask);

/* The kernel restarts most calls that a stop interrupts, but fails some with EINTR, such as
 * epoll_wait. On x86 this has those restarted too, unless a signal handler runs. */
void usp_restart_interrupted_call(uint32_t tid);

#endif
