/* Makes way for debuggers. A thread can have only one tracer, so we let go of a process before
 * anything that it starts can try to attach. For the tracing thread. */
#ifndef USP_SOURCE_PERF_LINUX_DEBUGGERS_H
#define USP_SOURCE_PERF_LINUX_DEBUGGERS_H

#include "source/perf/linux/tracees.h"

/* Whether the process is a debugger, or has LeakSanitizer. LeakSanitizer traces its own process
 * through a child whose start is hidden from tracers. */
bool usp_process_may_trace(const usp_process *process);

/* For a process that has started a program: if that is a debugger, lets go of its likely
 * targets. */
void usp_make_way_for_program(usp_tracees *tracees, const usp_process *process);

/* For a thread that has stopped at the start of a system call. If the call traces or starts a
 * program, the thread has to be let go before it, and the result is true. */
bool usp_make_way_for_call(usp_tracees *tracees, const usp_tracee *tracee);

/* For a thread that is about to take a signal. A crash handler may trace its own process. */
void usp_make_way_for_signal(usp_tracees *tracees, const usp_tracee *tracee, int signal);

#endif
