/* Writing from the crash handler, which must neither stall nor leave a signal behind. For one
 * thread at a time, with signals blocked. */
#ifndef USP_CRASH_LINUX_OUTPUT_H
#define USP_CRASH_LINUX_OUTPUT_H

#include "base/safe_text.h"

/* Writes to standard error, and empties `text`. Gives up on a reader that has stalled. */
void usp_crash_say(usp_safe_text *text);

/* Returns 0, or a negated error number. */
long usp_crash_write(long descriptor, usp_bytes bytes);

/* Takes back the signals that failed writes have raised: SIGPIPE and SIGXFSZ. Where that is not
 * permitted, they stay blocked after the handler has returned to `context`. */
void usp_crash_finish_output(void *context);

#endif
