/* The handler of fatal signals, as the library and libunspool-crash.so share it. */
#ifndef USP_CRASH_LINUX_HANDLER_H
#define USP_CRASH_LINUX_HANDLER_H

#include "crash/linux/namer.h"

/* `own_namer` serves where the unspool program cannot be started, and may be NULL. */
usp_status usp_crash_install(usp_namer_fn *own_namer, usp_error *err);

#endif
