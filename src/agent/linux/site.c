#include "agent/linux/site.h"

#include "agent/linux/metrics.h"
#include "base/text.h"
#include "net/http_status.h"
#include "os/heap.h"
#include "output/linux/profile_answer.h"

#include <stdlib.h>

enum {
    RECHECK_MS = 20,       /* between checks whether a request's slice has been named */
    PATIENCE_SECONDS = 30, /* the longest wait for that slice, which a download may delay */
    /* Clients can make the agent work for at most a tenth of the time, after a first burst. */
    REST_PER_WORK = 9,
    BURST_SECONDS = 5,
};

static const char index_page[] =
    "/                                a flame graph of the last ten minutes\n"
    "/?seconds=60                     or of fewer\n"
    "/debug/pprof/profile?seconds=30  pprof of the seconds to come\n"
    "/metrics                         the agent's own figures\n";

/* What a request for a profile asks for. It is kept in the request while that waits. */
typedef struct wish {
    uint64_t since, until;
    void (*answer)(usp_request *request, const usp_profile *profile);
    bool wants_latest; /* the latest slice is included even if it ends after `until` */
} wish;

static void ask_for_cut(usp_site *site, uint64_t time) {
    site->wanted_cut_time = usp_max(site->wanted_cut_time, time);
}

static void answer_profile(usp_site *site, usp_request *request, wish wished) {
    uint64_t started = usp_monotonic_ns();
    usp_history *history = site->publisher->history;
    uint64_t until = usp_max(wished.until, wished.wants_latest ? usp_history_end(history) : 0);
    usp_profile profile;
    usp_status status = usp_history_merge(history, wished.since, until, &profile, NULL);
    if (status == USP_E_MISSING)
        usp_request_answer_text(request, USP_HTTP_UNAVAILABLE,
                                "There is no profile of that time.\n");
    else
        wished.answer(request, status == USP_OK ? &profile : NULL);
    if (status == USP_OK)
        usp_profile_deinit(&profile);
    usp_heap_trim();
    uint64_t now = usp_monotonic_ns();
    uint64_t earliest = now - usp_min(now, BURST_SECONDS * USP_NS_PER_SECOND);
    site->rest_end_time =
        usp_max(site->rest_end_time, earliest) + (REST_PER_WORK + 1) * (now - started);
}

static void resume(void *state, usp_request *request) {
    usp_site *site = state;
    const wish *wished = request->note;
    uint64_t now = usp_monotonic_ns();
    ask_for_cut(site, usp_min(wished->until, now));
    bool is_named = usp_history_end(site->publisher->history) >= wished->until ||
                    now > wished->until + PATIENCE_SECONDS * USP_NS_PER_SECOND;
    if (request->is_last_call || (is_named && now >= site->rest_end_time))
        answer_profile(site, request, *wished);
    else
        usp_request_hold(request, usp_max(now + RECHECK_MS * USP_NS_PER_MS, site->rest_end_time));
}

static void hold(usp_request *request, wish wished) {
    request->note = usp_alloc(NULL, 1, sizeof wished);
    if (!request->note) {
        wished.answer(request, NULL);
        return;
    }
    *(wish *)request->note = wished;
    usp_request_hold(request, wished.until);
}

static void begin_page(usp_request *request) {
    uint64_t seconds = USP_HISTORY_SECONDS;
    uint64_t now = request->arrival_time;
    if (usp_request_take_seconds(request, USP_HISTORY_SECONDS, &seconds))
        hold(request, (wish){now - usp_min(now, seconds * USP_NS_PER_SECOND), now,
                             usp_request_answer_page, .wants_latest = true});
}

static void begin_pprof(usp_site *site, usp_request *request) {
    uint64_t seconds = USP_USUAL_PROFILE_SECONDS;
    uint64_t now = request->arrival_time;
    if (!usp_request_take_seconds(request, USP_HISTORY_SECONDS, &seconds))
        return;
    ask_for_cut(site, now);
    hold(request, (wish){now, now + seconds * USP_NS_PER_SECOND, usp_request_answer_pprof,
                         .wants_latest = false});
}

static void answer_metrics(const usp_site *site, usp_request *request) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out)
        usp_write_metrics(out, site->publisher);
    if (out && fclose(out) == 0)
        usp_request_answer(request, USP_HTTP_OK, USP_METRICS_TYPE,
                           (usp_bytes){(uint8_t *)text, size});
    else
        usp_request_answer_text(request, USP_HTTP_INTERNAL_ERROR, "Out of memory.\n");
    free(text);
}

/* Any web site can make its own name lead to 127.0.0.1, and its scripts could then read from us. */
static bool names_localhost(const char *host) {
    usp_bytes name = {(const uint8_t *)host, strcspn(host, ":")};
    return usp_text_is(name, "localhost") || usp_text_is(name, "127.0.0.1") || host[0] == '[';
}

static void route(void *state, usp_request *request) {
    const usp_site *site = state;
    const char *path = request->path;
    if (site->is_only_for_localhost && request->host && !names_localhost(request->host))
        usp_request_answer_text(request, USP_HTTP_FORBIDDEN,
                                "Ask for localhost, or give --http a host.\n");
    else if (strcmp(path, "/") == 0)
        begin_page(request);
    else if (strcmp(path, USP_CPU_PROFILE_PATH) == 0)
        begin_pprof(state, request);
    else if (strcmp(path, "/metrics") == 0)
        answer_metrics(state, request);
    else
        usp_request_answer_text(
            request, strcmp(path, "/debug/pprof/") == 0 ? USP_HTTP_OK : USP_HTTP_NOT_FOUND,
            index_page);
}

static void forget(void *wished) {
    usp_free(NULL, wished);
}

static void serve(void *argument) {
    usp_site *site = argument;
    while (!site->is_closing)
        usp_server_wait(site->server, USP_HISTORY_SECONDS * USP_NS_PER_SECOND);
}

usp_status usp_site_open(usp_site *site, const char *address, usp_publisher *publisher,
                         usp_error *err) {
    site->publisher = publisher;
    site->is_only_for_localhost = address[0] == ':' || !strchr(address, ':');
    USP_TRY(usp_server_create(address, (usp_request_handler){route, resume, forget, site},
                              &site->server, err));
    return usp_task_try_start(&site->task, serve, site)
               ? USP_OK
               : usp_fail(err, USP_E_LIMIT, "a thread to serve profiles cannot be started");
}

void usp_site_close(usp_site *site) {
    if (!site->server)
        return;
    site->is_closing = true;
    usp_server_wake(site->server);
    usp_task_await(&site->task);
    usp_server_destroy(site->server);
    site->server = NULL;
}
