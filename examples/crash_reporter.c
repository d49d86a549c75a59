/* A program that explains its own failures: a warning with its stack, an error that remembers where
 * it arose, and a crash in a second thread.
 *
 *     cc -g crash_reporter.c -o crash_reporter -pthread $(pkg-config --cflags --libs unspool) */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <unspool/unspool.h>

enum { MAX_FRAMES = 64 };

/* Capturing costs nanoseconds a frame. Naming costs far more, so it waits until it is wanted. */
typedef struct failure {
    void *frames[MAX_FRAMES];
    int frame_count;
} failure;

static __attribute__((noinline)) void load_settings(failure *result) {
    result->frame_count = usp_backtrace(result->frames, MAX_FRAMES);
}

static __attribute__((noinline)) void warn(const char *text) {
    usp_frame frames[MAX_FRAMES];
    usp_end end = USP_END_ROOT;
    size_t depth = usp_capture(NULL, frames, sizeof frames[0], MAX_FRAMES, &end);
    fprintf(stderr, "warning: %s (%zu frames, %s)\n", text, depth, usp_end_name(end));
    if (usp_print_trace(stderr, NULL) != USP_OK)
        fputs("The stack cannot be shown.\n", stderr);
}

static void *serve(void *unused) {
    (void)unused;
    /* Without this, an overflow of this thread's stack would leave no room for the report. */
    usp_crash_handler_prepare_thread(NULL);
    abort();
}

int main(void) {
    usp_error err;
    char message[1024];
    if (usp_crash_handler_install(&err) != USP_OK)
        fprintf(stderr, "%s\n", usp_error_format(&err, message, sizeof message));

    failure result;
    load_settings(&result);
    warn("the defaults will do");
    fputs("The settings failed to load here:\n", stderr);
    usp_print_backtrace(stderr, result.frames, result.frame_count, NULL);

    pthread_t thread;
    return pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL);
}
