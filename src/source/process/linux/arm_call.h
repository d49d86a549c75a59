/* On ARM, a system call's result overwrites its first argument, and the kernel forgets that a
 * thread was in a call before it stops that thread. It does keep the first argument of the latest
 * call. */
#ifndef USP_SOURCE_PROCESS_LINUX_ARM_CALL_H
#define USP_SOURCE_PROCESS_LINUX_ARM_CALL_H

#include "source/process/linux/registers.h"

/* For a thread that has stopped just after the instruction for a call of this number. False unless
 * that call is sure to have been its latest. */
bool usp_recover_first_argument(uint32_t tid, const usp_register_block *block, int32_t number,
                                uint64_t *argument);

#endif
