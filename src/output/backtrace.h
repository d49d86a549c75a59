/* Names and writes a process's own stack for people, with the text of each source line. */
#ifndef USP_OUTPUT_BACKTRACE_H
#define USP_OUTPUT_BACKTRACE_H

#include "self/backtrace_record.h"

#include <stdio.h>
#include <unspool/trace.h>

usp_status usp_write_and_destroy_trace(FILE *out, usp_trace *trace, usp_error *err);

/* `record` is as in self/backtrace_record.h. Files are looked for where the process had them and in
 * the usual places for debug files; no server is asked. */
usp_status usp_write_backtrace(FILE *out, usp_bytes record, const usp_allocator *allocator,
                               usp_error *err);

#endif
