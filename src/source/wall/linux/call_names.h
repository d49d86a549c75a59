/* The names of the system calls in which threads wait. A 32-bit program's call has the name that a
 * 64-bit program's would have, so futex_time64 is "futex". */
#ifndef USP_SOURCE_WALL_LINUX_CALL_NAMES_H
#define USP_SOURCE_WALL_LINUX_CALL_NAMES_H

#include "source/process/linux/system_call.h"

/* Static text, or NULL for a call that is not known to wait. */
const char *usp_call_name(const usp_system_call *call);

/* Whether this is restart_syscall, in which the kernel goes on with a timed wait after a stop. */
bool usp_call_resumes_another(const usp_system_call *call);

#endif
