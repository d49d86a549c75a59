/* On ARM, a system call's result overwrites its first argument, and the kernel forgets that a
 * thread was in a call before it stops that thread. For a 32-bit thread it still shows the first
 * argument of the latest call. For a 64-bit thread it does not. */
#ifndef USP_SOURCE_PROCESS_LINUX_ARM_CALL_H
#define USP_SOURCE_PROCESS_LINUX_ARM_CALL_H

#include "source/process/linux/registers.h"

/* For a 32-bit thread that has stopped just after the instruction for a call. False unless that
 * call is sure to have been its latest. */
bool usp_recover_first_argument(uint32_t tid, const usp_register_block *block, uint64_t *argument);

#endif
