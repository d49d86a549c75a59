#include "output/backtrace.h"

#include "backtrace/naming.h"

#include <errno.h>

usp_status usp_write_and_destroy_trace(FILE *out, usp_trace *trace, usp_error *err) {
    const char *text = NULL;
    usp_status status = usp_trace_text(trace, &text, err);
    if (status == USP_OK && (fputs(text, out) == EOF || fflush(out) != 0))
        status = usp_fail_system(err, errno, "the output cannot be written");
    usp_trace_destroy(trace);
    return status;
}

usp_status usp_write_backtrace(FILE *out, usp_bytes record, const usp_allocator *allocator,
                               usp_error *err) {
    usp_trace *trace = NULL;
    USP_TRY(usp_name_backtrace_once(allocator, record, &trace, err));
    return usp_write_and_destroy_trace(out, trace, err);
}
