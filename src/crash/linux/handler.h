/* The handler of fatal signals, as the library and libunspool-crash.so share it. */
#ifndef USP_CRASH_LINUX_HANDLER_H
#define USP_CRASH_LINUX_HANDLER_H

#include "crash/linux/namer.h"

#include <signal.h>

enum { USP_LAST_FATAL_SIGNAL = SIGSYS };

bool usp_is_fatal_signal(int number);

/* Call it after usp_crash_configure, and before any action is set. `own_namer` serves where the
 * unspool program cannot be started, and may be NULL. */
void usp_crash_prepare_process(usp_namer_fn *own_namer);

/* The action that reports a crash, and then ends the process. */
struct sigaction usp_crash_action(void);

/* Sets usp_crash_action for each fatal signal, and has the handler pass the signal on to the
 * present action. */
void usp_crash_chain_actions(void);

#endif
