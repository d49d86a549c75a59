/* Says what went wrong in a dump, a core or a crash report, with the crashed thread's calls:
 *     crash_summary FILE [SYMBOLS] */
#include <inttypes.h>
#include <stdio.h>
#include <unspool/unspool.h>

static void print_calls(const usp_trace *trace) {
    const usp_trace_frame *call = NULL;
    for (size_t i = 0; (call = usp_trace_frame_at(trace, i)); i++)
        printf("%s %s, line %" PRIu32 "\n", call->flags & USP_TRACE_BLAMED ? "=>" : "  ",
               call->function ? call->function : "?", call->line);
}

static usp_status summarise(const usp_snapshot *snapshot, usp_error *err) {
    usp_stacks *stacks = NULL;
    usp_status status = usp_stacks_create(snapshot, NULL, &stacks, err);
    if (status != USP_OK)
        return status;
    printf("Signature: %s\n", usp_stacks_signature(stacks));
    if (usp_stacks_cause(stacks))
        printf("Cause: %s\n", usp_stacks_cause(stacks));

    const usp_crash *crash = usp_snapshot_crash(snapshot);
    const usp_snapshot_thread *thread = NULL;
    for (size_t i = 0; crash && (thread = usp_snapshot_thread_at(snapshot, i)); i++) {
        usp_trace *trace = NULL;
        if (thread == crash->thread &&
            (status = usp_stacks_trace(stacks, i, &trace, err)) == USP_OK)
            print_calls(trace);
        usp_trace_destroy(trace);
    }
    usp_stacks_destroy(stacks);
    return status;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("Usage: crash_summary FILE [SYMBOLS]\n", stderr);
        return 2;
    }
    usp_error err;
    usp_context *context = NULL;
    usp_snapshot *snapshot = NULL;
    usp_status status = usp_context_create(NULL, &context, &err);
    if (status == USP_OK && argc == 3)
        status = usp_context_add_symbols(context, argv[2], &err);
    if (status == USP_OK)
        status = usp_snapshot_open(context, argv[1], &snapshot, &err);
    if (status == USP_OK)
        status = summarise(snapshot, &err);
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
    if (status == USP_OK)
        return 0;
    char message[1024];
    fprintf(stderr, "%s\n", usp_error_format(&err, message, sizeof message));
    return 1;
}
