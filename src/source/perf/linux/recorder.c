/* The source that samples running processes through perf_event_open, with all their threads and the
 * processes that they start. */
#include "module/search.h"
#include "os/thread.h"
#include "source/perf/linux/live_events.h"
#include "source/perf/linux/pace.h"
#include "source/perf/linux/tracer.h"

enum {
    LONGEST_TRACING_TURN_NS = 50 * 1000 * 1000,
    MAX_STOPS_IN_A_ROW = 64,
    TRANSFER_PATIENCE_NS = 2000 * 1000 * 1000,
};

typedef struct recorder {
    usp_source source;
    usp_live_events events;
    usp_pace pace;
    usp_tracer tracer;
    bool has_ended, has_stops_left;
} recorder;

static usp_status prepare_for_languages(recorder *r, usp_sample *sample, bool *is_kept,
                                        usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_live_events_prepare(&r->events, sample, &process, err));
    return usp_tracer_judge(&r->tracer, process, sample, is_kept, err);
}

/* The session's sink, which thins out the samples of the fine rate, and drops those that stops
 * have replaced. */
static usp_status pass_on(void *state, usp_sample *samples, size_t count, usp_error *err) {
    recorder *r = state;
    bool samples_carry_period = r->events.attachment.event.sample_type & PERF_SAMPLE_PERIOD;
    size_t kept = 0;
    for (usp_sample *sample = samples; sample < samples + count; sample++) {
        uint32_t weight = usp_pace_weigh(&r->pace, sample->time);
        if (weight == 0)
            continue;
        if (samples_carry_period)
            sample->values[sample->measure->main_column] *= weight;
        bool is_kept = true;
        if (sample->state.mixed.languages)
            USP_TRY(prepare_for_languages(r, sample, &is_kept, err));
        if (!is_kept)
            continue;
        r->source.account.sampled_cpu_ns += sample->cpu_ns;
        if (sample != &samples[kept++])
            samples[kept - 1] = *sample;
    }
    const usp_sample_sink *sink = &r->source.options.sink;
    return kept ? sink->consume(sink->state, samples, kept, err) : USP_OK;
}

/* The rates overlap for a moment, so that no record of a mapping or a thread is missed. */
static void keep_pace(recorder *r) {
    if (!usp_pace_decide(&r->pace, usp_monotonic_ns(), r->events.session.processes.thread_exits))
        return;
    usp_attachment_enable(&r->events.attachment, r->pace.is_fine ? USP_RATE_FINE : USP_RATE_ASKED);
    usp_attachment_disable(&r->events.attachment, r->pace.is_fine ? USP_RATE_ASKED : USP_RATE_FINE);
}

static usp_status take_stops(recorder *r, usp_error *err) {
    usp_tracer *tracer = &r->tracer;
    usp_thread_stop stop;
    size_t count = 0;
    usp_tracing_thread_clear_changes(&tracer->tracees.thread);
    for (; count < MAX_STOPS_IN_A_ROW && usp_tracer_peek(tracer, &stop); count++) {
        USP_TRY(usp_live_events_drain(&r->events, err));
        USP_TRY(usp_tracer_take(tracer, &stop, err));
        usp_stops_attend(&tracer->stops);
    }
    r->has_stops_left = count == MAX_STOPS_IN_A_ROW;
    usp_stops_attend(&tracer->stops);
    return USP_OK;
}

static int patience_ms(const recorder *r) {
    if (r->source.is_hurried)
        return 0;
    const usp_tracees *tracees = &r->tracer.tracees;
    uint64_t patience = (uint64_t)usp_lookout_patience_ms(&r->events.lookout);
    if (!tracees->thread.is_running)
        return (int)patience;
    uint64_t left = tracees->attention_time - usp_min(tracees->attention_time, usp_monotonic_ns());
    return r->has_stops_left ? 0 : (int)usp_min(patience, left / USP_NS_PER_MS + 1);
}

static usp_status wait_and_deliver(recorder *r, usp_error *err) {
    const usp_tracing_thread *thread = &r->tracer.tracees.thread;
    r->has_ended = usp_attachment_wait(&r->events.attachment,
                                       thread->is_running ? thread->changes : -1, patience_ms(r));
    if (thread->is_running)
        USP_TRY(take_stops(r, err));
    USP_TRY(usp_live_events_drain(&r->events, err));
    if (!r->tracer.is_closing)
        keep_pace(r);
    return usp_tracer_review(&r->tracer, err);
}

typedef struct turn {
    recorder *recorder;
    usp_status status;
    usp_error *err;
} turn;

/* Stops go unanswered between two turns, so a turn is longer than an ordinary poll. */
static void trace_for_a_turn(void *argument) {
    turn *t = argument;
    recorder *r = t->recorder;
    usp_tracer *tracer = &r->tracer;
    uint64_t deadline = usp_monotonic_ns() + LONGEST_TRACING_TURN_NS;
    usp_search_skip_servers(true);
    tracer->stops.has_own_child_ended = false;
    t->status = usp_tracer_review(tracer, t->err);
    while (t->status == USP_OK) {
        t->status = wait_and_deliver(r, t->err);
        if (r->has_ended || r->source.is_hurried || tracer->stops.has_own_child_ended ||
            usp_monotonic_ns() >= deadline || atomic_load(&tracer->tracees.thread.is_wanted_back))
            break;
    }
}

static void finish_tracing(void *argument) {
    turn *t = argument;
    recorder *r = t->recorder;
    uint64_t deadline = usp_monotonic_ns() + TRANSFER_PATIENCE_NS;
    usp_search_skip_servers(true);
    t->status = usp_live_events_drain(&r->events, t->err);
    for (uint64_t now = 0; t->status == USP_OK && now < deadline + TRANSFER_PATIENCE_NS;
         now = usp_monotonic_ns()) {
        usp_tracer_close(&r->tracer, now > deadline);
        t->status = take_stops(r, t->err);
        if (t->status != USP_OK || (usp_tracer_close(&r->tracer, false) && !r->has_stops_left))
            break;
        t->status = wait_and_deliver(r, t->err);
    }
}

static usp_status run_on_tracing_thread(recorder *r, void (*work)(void *), usp_error *err) {
    turn t = {r, USP_OK, err};
    usp_tracing_thread_run(&r->tracer.tracees.thread, work, &t);
    return t.status;
}

/* Closing the threads' events is slow. The threads are let go first, since an ignored signal would
 * cut a traced thread's call short meanwhile, and nobody would complete it. */
static usp_status let_go_of_all(recorder *r, usp_error *err) {
    turn t = {r, USP_OK, err};
    usp_tracing_thread_end(&r->tracer.tracees.thread, finish_tracing, &t);
    usp_tracees_clear(&r->tracer.tracees);
    return t.status;
}

/* Until a process has to be traced, there is no tracing thread. After a suspension, the processes
 * are found again by their samples. */
static usp_status poll_rings(usp_source *source, bool *has_ended, usp_error *err) {
    recorder *r = (recorder *)source;
    usp_tracer *tracer = &r->tracer;
    usp_tracing_thread *thread = &tracer->tracees.thread;
    if (thread->is_running && usp_tracing_thread_delays_suspension()) {
        USP_TRY(let_go_of_all(r, err));
        tracer->is_closing = false;
    }
    if (!thread->is_running && tracer->candidates.count > 0 && !usp_tracing_thread_start(thread))
        return usp_fail(err, USP_E_LIMIT, "a thread to trace the program cannot be started");
    USP_TRY(thread->is_running ? run_on_tracing_thread(r, trace_for_a_turn, err)
                               : wait_and_deliver(r, err));
    *has_ended = r->has_ended;
    return USP_OK;
}

static usp_status stop(usp_source *source, usp_error *err) {
    recorder *r = (recorder *)source;
    for (usp_rate rate = 0; rate < USP_RATE_COUNT; rate++)
        usp_attachment_disable(&r->events.attachment, rate);
    usp_status status = let_go_of_all(r, err);
    if (status == USP_OK)
        status = usp_live_events_drain(&r->events, err);
    USP_TRY(usp_live_events_give_account(&r->events, err));
    usp_tracer_give_account(&r->tracer);
    usp_lookout_give_account(&r->events.lookout, &source->account);
    return status;
}

static usp_status start(usp_source *source, usp_error *err) {
    recorder *r = (recorder *)source;
    usp_live_events *events = &r->events;
    USP_TRY(usp_live_events_init(events, source, (usp_sample_sink){pass_on, .state = r}, err));
    if (source->account.measure->interval_ns)
        r->pace = usp_pace_for(source->options.frequency, events->highest_frequency);
    events->attachment.fine_frequency = r->pace.ratio * source->options.frequency;
    USP_TRY(usp_live_events_start(events, err));
    usp_tracer_init(&r->tracer, source, &events->session, &events->attachment, &events->lookout);
    if (events->attachment.fine_frequency == 0)
        r->pace.ratio = 0;
    return USP_OK;
}

static void deinit(usp_source *source) {
    recorder *r = (recorder *)source;
    usp_tracer_deinit(&r->tracer);
    usp_live_events_deinit(&r->events);
}

const usp_source_kind usp_source_perf_events = {.size = sizeof(recorder),
                                                .start = start,
                                                .poll = poll_rings,
                                                .stop = stop,
                                                .deinit = deinit,
                                                .is_forbidden = usp_events_are_forbidden};
