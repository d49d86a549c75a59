#include "agent/linux/publisher.h"

#include "module/context.h"
#include "os/heap.h"
#include "output/linux/encoding.h"

enum { MOST_TOLD_LINES = 1000, MESSAGE_SIZE = 1024, SECONDS_BETWEEN_TRIMS = 10 };

void usp_publisher_init(usp_publisher *publisher, const usp_agent_options *options,
                        const usp_outboxes *outboxes, usp_history *history) {
    *publisher = (usp_publisher){.options = options, .outboxes = outboxes, .history = history};
    usp_background_init(&publisher->background, true);
    usp_mutex_init(&publisher->lock);
}

static void forget_interval(usp_publisher *publisher) {
    if (!publisher->combiner.sum)
        return;
    usp_combiner_deinit(&publisher->combiner);
    usp_profile_deinit(&publisher->interval);
    publisher->combiner = (usp_combiner){0};
}

void usp_publisher_deinit(usp_publisher *publisher) {
    usp_background_deinit(&publisher->background);
    forget_interval(publisher);
    usp_map_deinit(&publisher->told_lines);
    usp_mutex_deinit(&publisher->lock);
}

/* The log gets each line once, and only so many, since a machine may have ever new problems. Each
 * profile still holds all of its own. */
static void tell_once(usp_publisher *publisher, const usp_profile_lines *lines) {
    for (size_t i = 0; i < lines->count && publisher->told_lines.count < MOST_TOLD_LINES; i++) {
        const char *line = lines->items[i];
        usp_map_value *told =
            usp_map_insert(&publisher->told_lines, usp_hash_bytes(line, strlen(line)));
        if (told && told->number++ == 0)
            publisher->options->say(true, line);
    }
}

static void add_to_totals(usp_publisher *publisher, const usp_profile *profile) {
    const usp_profile_quality *quality = &profile->quality;
    usp_agent_totals *totals = &publisher->totals;
    usp_mutex_lock(&publisher->lock);
    totals->profiles += publisher->ends_interval;
    totals->samples += profile->sample_count;
    for (size_t i = 0; i < quality->endings.count; i++)
        totals->incomplete_samples += quality->endings.items[i].samples;
    totals->lost_samples += quality->lost_samples;
    totals->torn_reads += quality->torn_reads;
    totals->cpu_ns += quality->cpu_ns;
    totals->sampled_cpu_ns += quality->sampled_cpu_ns;
    usp_mutex_unlock(&publisher->lock);
}

/* `pprof` is the slice's encoding, or empty. An interval of one slice needs no other. */
static usp_status add_to_interval(usp_publisher *publisher, const usp_profile *profile,
                                  usp_buffer *pprof, usp_error *err) {
    usp_combiner *combiner = &publisher->combiner;
    if (!combiner->sum) {
        if (publisher->ends_interval)
            return usp_outboxes_add(publisher->outboxes, profile, pprof, err);
        bool has_memory = usp_profile_init(&publisher->interval, NULL, USP_DETAIL_LINES);
        usp_combiner_init(combiner, &publisher->interval, true);
        if (!has_memory)
            return usp_fail_memory(err);
    }
    USP_TRY(usp_combiner_add(combiner, profile, err));
    if (!publisher->ends_interval)
        return USP_OK;
    USP_TRY(usp_combiner_finish(combiner, err));
    usp_vector_deinit(NULL, pprof);
    return usp_outboxes_add(publisher->outboxes, &publisher->interval, pprof, err);
}

static usp_status publish(usp_publisher *publisher, usp_buffer *pprof, usp_error *err) {
    const usp_account *account = &publisher->slice->account;
    usp_profile *profile = NULL;
    USP_TRY(usp_aggregator_view(publisher->slice->aggregator, account, &profile, err));
    add_to_totals(publisher, profile);
    tell_once(publisher, &profile->quality.remarks);
    tell_once(publisher, &profile->quality.problems);
    if (publisher->history) {
        USP_TRY(usp_encode_pprof(profile, pprof, err));
        USP_TRY(usp_history_add(publisher->history, usp_buffer_bytes(pprof), account->start_time,
                                account->end_time, err));
    }
    return publisher->outboxes->count ? add_to_interval(publisher, profile, pprof, err) : USP_OK;
}

/* Over weeks, nearly every page of every binary is read once, and would stay in our memory. */
static void give_memory_back(usp_publisher *publisher) {
    uint64_t now = usp_monotonic_ns();
    if (now - publisher->trim_time < SECONDS_BETWEEN_TRIMS * USP_NS_PER_SECOND)
        return;
    publisher->trim_time = now;
    usp_file_cache_drop_pages(&publisher->options->source.context->files);
    usp_heap_trim();
}

static void run(void *argument) {
    usp_publisher *publisher = argument;
    usp_error err;
    usp_buffer pprof = {0};
    bool has_failed = publish(publisher, &pprof, &err) != USP_OK;
    usp_vector_deinit(NULL, &pprof);
    if (has_failed) {
        char message[MESSAGE_SIZE];
        usp_error_add_subject(&err, "a profile is lost");
        publisher->options->say(true, usp_error_format(&err, message, sizeof message));
    }
    if (has_failed || publisher->ends_interval)
        forget_interval(publisher);
    usp_slice_destroy(publisher->slice);
    publisher->slice = NULL;
    give_memory_back(publisher);
}

bool usp_publisher_is_busy(usp_publisher *publisher) {
    return usp_background_is_pending(&publisher->background, &publisher->job);
}

void usp_publisher_await(usp_publisher *publisher) {
    usp_background_await_all(&publisher->background);
}

void usp_publisher_add(usp_publisher *publisher, usp_slice *slice, bool ends_interval) {
    publisher->slice = slice;
    publisher->ends_interval = ends_interval;
    usp_background_add(&publisher->background, &publisher->job, run, publisher);
}

usp_agent_totals usp_publisher_totals(usp_publisher *publisher) {
    usp_mutex_lock(&publisher->lock);
    usp_agent_totals totals = publisher->totals;
    usp_mutex_unlock(&publisher->lock);
    return totals;
}
