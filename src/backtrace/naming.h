/* Turns the record of a process's own stack into a trace. */
#ifndef USP_BACKTRACE_NAMING_H
#define USP_BACKTRACE_NAMING_H

#include "self/backtrace_record.h"

#include <unspool/trace.h>

/* `record` is as in self/backtrace_record.h, and its process waits for the result. */
usp_status usp_name_backtrace(usp_context *context, usp_bytes record, usp_trace **trace,
                              usp_error *err);

/* The same with a context of its own, which looks for files where the process had them and in the
 * usual places for debug files, and asks no server. */
usp_status usp_name_backtrace_once(const usp_allocator *allocator, usp_bytes record,
                                   usp_trace **trace, usp_error *err);

#endif
