#include "cli/linux/pprof_server.h"

#include "net/http_status.h"
#include "os/thread.h"
#include "output/linux/profile_answer.h"
#include "profile/aggregator.h"
#include "source/wasm/guest.h"

enum { MAX_SECONDS = 24 * 60 * 60 };

static const char index_page[] = "/debug/pprof/profile?seconds=30  CPU time\n"
                                 "/debug/pprof/allocs              all allocations so far\n"
                                 "/debug/pprof/heap                those still in use\n";

/* The note of a request for CPU time is an aggregator of the samples since it arrived. */
struct cli_pprof_server {
    usp_context *context;
    usp_profile_options options;
    const usp_source *source;
    usp_aggregator *allocations; /* since the start */
    usp_server *http;
};

/* NULL if the profile cannot be made. */
static usp_profile *view(const cli_pprof_server *server, usp_aggregator *aggregator,
                         const usp_measure *measure, uint64_t start_time) {
    usp_account account = {.measure = measure,
                           .start_time = start_time,
                           .end_time = usp_monotonic_ns(),
                           .clock_to_calendar_ns = server->source->account.clock_to_calendar_ns};
    usp_profile *profile = NULL;
    usp_aggregator_view(aggregator, &account, &profile, NULL);
    return profile;
}

static void answer_cpu(void *state, usp_request *request) {
    const cli_pprof_server *server = state;
    usp_request_answer_pprof(
        request,
        view(server, request->note, usp_guest_cpu_measure(server->source), request->arrival_time));
}

static void answer_allocations(const cli_pprof_server *server, usp_request *request,
                               size_t main_column) {
    usp_profile *profile =
        view(server, server->allocations, usp_guest_allocation_measure(server->source),
             server->source->account.start_time);
    if (profile && main_column < profile->columns.count)
        profile->main_column = main_column;
    usp_request_answer_pprof(request, profile);
}

static void start_measuring(const cli_pprof_server *server, usp_request *request) {
    uint64_t seconds = USP_USUAL_PROFILE_SECONDS;
    usp_aggregator *cpu = NULL;
    if (!usp_request_take_seconds(request, MAX_SECONDS, &seconds))
        return;
    if (usp_aggregator_create(server->context, &server->options, &cpu, NULL) != USP_OK) {
        usp_request_answer_pprof(request, NULL);
        return;
    }
    request->note = cpu;
    usp_request_hold(request, request->arrival_time + seconds * USP_NS_PER_SECOND);
}

static void route(void *state, usp_request *request) {
    const cli_pprof_server *server = state;
    const char *path = request->path;
    if (!server->source)
        usp_request_answer_pprof(request, NULL);
    else if (strcmp(path, "/debug/pprof/allocs") == 0)
        answer_allocations(server, request, USP_ALLOCATED_BYTES_COLUMN);
    else if (strcmp(path, "/debug/pprof/heap") == 0)
        answer_allocations(server, request, USP_BYTES_IN_USE_COLUMN);
    else if (strcmp(path, USP_CPU_PROFILE_PATH) == 0)
        start_measuring(server, request);
    else
        usp_request_answer_text(
            request, strcmp(path, "/debug/pprof/") == 0 ? USP_HTTP_OK : USP_HTTP_NOT_FOUND,
            index_page);
}

static void stop_measuring(void *aggregator) {
    usp_aggregator_destroy(aggregator);
}

usp_status cli_pprof_server_create(const char *address, usp_context *context, bool with_inlines,
                                   cli_pprof_server **server, usp_error *err) {
    *server = usp_alloc(NULL, 1, sizeof **server);
    if (!*server)
        return usp_fail_memory(err);
    (*server)->context = context;
    (*server)->options = (usp_profile_options){USP_DETAIL_LINES, with_inlines, USP_NAME_LATE};
    usp_request_handler handler = {route, answer_cpu, stop_measuring, *server};
    usp_status status = usp_server_create(address, handler, &(*server)->http, err);
    if (status == USP_OK)
        status = usp_aggregator_create(context, &(*server)->options, &(*server)->allocations, err);
    if (status != USP_OK) {
        cli_pprof_server_destroy(*server);
        *server = NULL;
    }
    return status;
}

void cli_pprof_server_destroy(cli_pprof_server *server) {
    if (!server)
        return;
    usp_server_destroy(server->http);
    usp_aggregator_destroy(server->allocations);
    usp_free(NULL, server);
}

const char *cli_pprof_server_url(const cli_pprof_server *server) {
    return usp_server_url(server->http);
}

void cli_pprof_server_set_source(cli_pprof_server *server, const usp_source *source) {
    server->source = source;
}

usp_status cli_pprof_server_add(cli_pprof_server *server, const usp_sample *sample,
                                usp_error *err) {
    if (sample->measure == usp_guest_allocation_measure(server->source))
        return usp_aggregator_add(server->allocations, sample, &sample->stack, err);
    size_t position = 0;
    for (const usp_request *request; (request = usp_server_next_held(server->http, &position));)
        USP_TRY(usp_aggregator_add(request->note, sample, &sample->stack, err));
    return USP_OK;
}

void cli_pprof_server_wait(cli_pprof_server *server, uint64_t wait_ns) {
    usp_server_wait(server->http, wait_ns);
}
