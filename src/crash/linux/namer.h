/* Has a child process name a crashed thread's frames. Async-signal-safe. */
#ifndef USP_CRASH_LINUX_NAMER_H
#define USP_CRASH_LINUX_NAMER_H

#include "base/safe_text.h"

/* Runs in a copy of the crashed process. Writes the named frames to standard error, then a zero. */
typedef void usp_namer_fn(usp_bytes record);

/* Tries the unspool program, then `own_namer` unless that is NULL. False unless either has answered
 * in full and in time. One thread at a time may call it, with signals blocked. */
bool usp_name_in_child(usp_bytes record, usp_namer_fn *own_namer, usp_safe_text *named);

#endif
