/* Prints the report of a crash, and has its dump written. Async-signal-safe. */
#ifndef USP_CRASH_LINUX_REPORTER_H
#define USP_CRASH_LINUX_REPORTER_H

#include "crash/linux/crash.h"
#include "crash/linux/namer.h"

/* One thread at a time may call it, with signals blocked and after usp_sandbox_enter. */
void usp_crash_report(const usp_own_crash *crash, usp_namer_fn *own_namer);

#endif
