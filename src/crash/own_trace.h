/* Traces of this process's own stacks. */
#ifndef USP_CRASH_OWN_TRACE_H
#define USP_CRASH_OWN_TRACE_H

#include "self/walk.h"

#include <unspool/self.h>

/* Names the frames and the end of a finished walk. `context` may be NULL. An interpreter's calls
 * are matched with the frames by their stack pointers, so the first is 0 in a stack that is gone.
 */
usp_status usp_trace_from_own_walk(usp_context *context, const usp_own_walk *walk,
                                   usp_trace **trace, usp_error *err);

#endif
