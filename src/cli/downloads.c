#include "cli/downloads.h"

#include "locate/places.h"
#include "module/context.h"
#include "output/text.h"

#include <stdlib.h>

enum {
    MESSAGE_SIZE = 2048,
    SHOWN_URL_SIZE = 44, /* so that a progress line fits in 80 columns */
    MEGABYTE = 1000000,
    LOG_INTERVAL_NS = 1000000000,
};

static atomic_bool may_be_cancelled, is_cancelled;

static void print_amount(uint64_t received, uint64_t total) {
    if (received == 0)
        return;
    fprintf(stderr, ": %.1f", (double)received / (double)MEGABYTE);
    if (total)
        fprintf(stderr, " of %.1f", (double)total / (double)MEGABYTE);
    fputs(" MB", stderr);
}

/* One line that is rewritten in place, and erased when the download ends. */
static void redraw_progress(void *listener, const char *url, uint64_t received, uint64_t total) {
    (void)listener;
    fputs("\r\033[K", stderr);
    if (!url)
        return;
    size_t excess = strlen(url) - (size_t)usp_min(strlen(url), SHOWN_URL_SIZE);
    fputs(excess ? "Fetching ..." : "Fetching ", stderr);
    usp_write_plain(stderr, url + excess, "");
    print_amount(received, total);
}

/* A line when a download starts, and one for each second of it. Downloads run one at a time. */
static void log_progress(void *listener, const char *url, uint64_t received, uint64_t total) {
    (void)listener;
    static uint64_t next_line_ns;
    if (!url)
        next_line_ns = 0;
    if (!url || usp_monotonic_ns() < next_line_ns)
        return;
    next_line_ns = usp_monotonic_ns() + LOG_INTERVAL_NS;
    fputs("Fetching ", stderr);
    usp_write_plain(stderr, url, "");
    print_amount(received, total);
    fputc('\n', stderr);
}

static bool cancels_downloads(void *listener) {
    (void)listener;
    return atomic_load(&is_cancelled);
}

void cli_watch_downloads(usp_context_options *options, bool can_redraw) {
    options->cancels_downloads = cancels_downloads;
    if (can_redraw)
        options->on_progress = redraw_progress;
    else if (getenv("DEBUGINFOD_PROGRESS"))
        options->on_progress = log_progress;
}

static void log_reply(const char *url, const usp_error *failure) {
    char message[MESSAGE_SIZE];
    fputs("unspool: ", stderr);
    usp_write_plain(stderr, url, "");
    fputs(": ", stderr);
    usp_write_plain(stderr,
                    failure ? usp_error_format(failure, message, sizeof message) : "received", "");
    fputc('\n', stderr);
}

void cli_log_requests(usp_context *context) {
    usp_places *places = context->locator.state;
    if (getenv("DEBUGINFOD_VERBOSE"))
        places->http.on_reply = log_reply;
}

void cli_limit_downloads(usp_context *context, uint64_t seconds) {
    enum { LONGEST_LIMIT = INT32_MAX / 1000 }; /* libcurl counts milliseconds in an int */
    usp_places *places = context->locator.state;
    places->http.max_seconds = (long)usp_min(seconds, LONGEST_LIMIT);
}

void cli_let_interruptions_cancel_downloads(void) {
    atomic_store(&may_be_cancelled, true);
}

void cli_interrupt_downloads(void) {
    if (atomic_load(&may_be_cancelled))
        atomic_store(&is_cancelled, true);
}
