#include "agent/linux/agent.h"

#include "agent/linux/site.h"
#include "module/search.h"

enum {
    /* A slice keeps the files of all processes that it has met, so a long interval has several. */
    LONGEST_SLICE_SECONDS = 20,
    SHORTEST_SLICE_MS = 100, /* however often clients ask for a cut */
};

struct usp_agent {
    const usp_agent_options *options;
    usp_outboxes outboxes;
    usp_history history;
    usp_publisher publisher;
    usp_site site;
    usp_slicer slicer;
    usp_source *source;
    uint64_t interval_end_time;
};

/* Sampling starts last, so that the rings do not wait for libraries to be loaded. */
static usp_status start(usp_agent *agent, usp_error *err) {
    const usp_agent_options *options = agent->options;
    usp_history_init(&agent->history);
    usp_publisher_init(&agent->publisher, options, &agent->outboxes,
                       options->http ? &agent->history : NULL);
    if (!USP_HAVE_LIBDEFLATE)
        return usp_fail(err, USP_E_UNSUPPORTED, "the agent needs a build with libdeflate");
    USP_TRY(usp_outboxes_open(&agent->outboxes, options, err));
    if (options->http)
        USP_TRY(usp_site_open(&agent->site, options->http, &agent->publisher, err));
    USP_TRY(usp_slicer_init(&agent->slicer, options, err));
    usp_source_options source = options->source;
    source.sink = usp_slicer_sink(&agent->slicer);
    usp_search_skip_servers(true);
    USP_TRY(usp_source_create(&usp_source_continuous, &source, &agent->source, err));
    agent->interval_end_time = agent->source->account.start_time + options->interval_ns;
    return USP_OK;
}

usp_status usp_agent_create(const usp_agent_options *options, usp_agent **agent, usp_error *err) {
    *agent = usp_alloc(NULL, 1, sizeof **agent);
    if (!*agent)
        return usp_fail_memory(err);
    (*agent)->options = options;
    usp_status status = start(*agent, err);
    if (status != USP_OK) {
        usp_agent_destroy(*agent);
        *agent = NULL;
    }
    return status;
}

void usp_agent_destroy(usp_agent *agent) {
    if (!agent)
        return;
    usp_publisher_await(&agent->publisher);
    usp_site_close(&agent->site);
    usp_slicer_deinit(&agent->slicer);
    usp_source_destroy(agent->source);
    usp_outboxes_close(&agent->outboxes);
    usp_publisher_deinit(&agent->publisher);
    usp_history_deinit(&agent->history);
    usp_search_skip_servers(false);
    usp_free(NULL, agent);
}

const char *usp_agent_url(const usp_agent *agent) {
    return agent->site.server ? usp_server_url(agent->site.server) : NULL;
}

static usp_status cut(usp_agent *agent, bool ends_interval, usp_error *err) {
    usp_slice *slice = NULL;
    usp_status status = usp_slicer_cut(&agent->slicer, agent->source, &slice, err);
    if (slice)
        usp_publisher_add(&agent->publisher, slice, ends_interval);
    return status;
}

static bool is_cut_wanted(const usp_agent *agent, uint64_t now) {
    uint64_t start_time = agent->source->account.start_time;
    return usp_slicer_is_large(&agent->slicer) ||
           now - start_time >= LONGEST_SLICE_SECONDS * USP_NS_PER_SECOND ||
           (start_time < agent->site.wanted_cut_time &&
            now - start_time >= SHORTEST_SLICE_MS * USP_NS_PER_MS);
}

/* Intervals end at whole multiples of their length from the start. An interval that has to wait for
 * the publisher ends late, and the next ends at the first multiple that is at least half a length
 * away. */
usp_status usp_agent_poll(usp_agent *agent, bool *has_ended, usp_error *err) {
    USP_TRY(usp_source_poll(agent->source, has_ended, err));
    uint64_t now = usp_monotonic_ns();
    uint64_t interval_ns = agent->options->interval_ns;
    bool ends_interval = now >= agent->interval_end_time;
    if (*has_ended || !(ends_interval || is_cut_wanted(agent, now)) ||
        usp_publisher_is_busy(&agent->publisher))
        return USP_OK;
    if (ends_interval)
        agent->interval_end_time +=
            ((now - agent->interval_end_time + interval_ns / 2) / interval_ns + 1) * interval_ns;
    return cut(agent, ends_interval, err);
}

usp_status usp_agent_finish(usp_agent *agent, usp_agent_totals *totals, usp_error *err) {
    usp_status status = usp_source_stop(agent->source, err);
    usp_publisher_await(&agent->publisher);
    usp_status last_cut = cut(agent, true, status == USP_OK ? err : NULL);
    usp_publisher_await(&agent->publisher);
    *totals = usp_publisher_totals(&agent->publisher);
    return status == USP_OK ? last_cut : status;
}
