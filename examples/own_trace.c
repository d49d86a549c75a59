/* Takes a trace of its own stack, and uses it as frames and as text. */
#include <stdio.h>
#include <unspool/unspool.h>

static void log_warning(const char *message) {
    usp_error err;
    usp_trace *trace = NULL;
    const char *text = NULL;
    if (usp_trace_capture(NULL, 0, &trace, &err) == USP_OK &&
        usp_trace_text(trace, &text, &err) == USP_OK) {
        const usp_trace_frame *caller = usp_trace_frame_at(trace, 1);
        printf("Warning from %s: %s\n%s", caller && caller->function ? caller->function : "?",
               message, text);
    } else {
        char line[1024];
        fprintf(stderr, "No trace: %s\n", usp_error_format(&err, line, sizeof line));
    }
    usp_trace_destroy(trace);
}

static void open_cache(void) {
    log_warning("the cache is empty");
}

int main(void) {
    open_cache();
    return 0;
}
