/* The preloaded handler stands in for the default action of the fatal signals, and for nothing
 * else. Runtimes such as Go's and Rust's handle crashes only if nobody else does, and others pass
 * signals on to the action that they found. So the program is told that the action is the default,
 * and where it sets the default, it gets the handler. */
#ifndef USP_CRASH_PRELOAD_SIGNALS_H
#define USP_CRASH_PRELOAD_SIGNALS_H

#include "crash/preload/filter.h"

/* Installs the handler for each fatal signal whose action is the default. */
void usp_signals_take_defaults(void);

/* A filter that is about to be installed may keep the handler from passing a signal on. The handler
 * then makes do with fewer calls, or gives that signal up. */
void usp_signals_adapt(const usp_filter *filter);
/* The kernel has refused a filter, so only those that are in force count again. */
void usp_signals_undo_adapting(void);

#endif
