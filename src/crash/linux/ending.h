/* Lets a signal take the course that it would have taken without the crash handler. */
#ifndef USP_CRASH_LINUX_ENDING_H
#define USP_CRASH_LINUX_ENDING_H

#include "crash/linux/action.h"
#include "crash/linux/crash.h"

/* The handler returns after this. The signal then arrives once more, with the same details and
 * registers, and meets the `previous` action. */
void usp_crash_pass_on(const usp_own_crash *crash, const usp_kernel_action *previous);

#endif
