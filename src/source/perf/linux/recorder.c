/* The source that samples running processes through perf_event_open, with all their threads and the
 * processes that they start. Stacks are walked where they lie in the ring buffers.
 *
 * A record that another depends on, as a sample does on its mapping, was complete before the other
 * began. So all that is dated before the rings are looked at can be delivered at once. */
#include "module/search.h"
#include "os/linux/time_namespace.h"
#include "os/thread.h"
#include "source/perf/linux/attachment.h"
#include "source/perf/linux/lookout.h"
#include "source/perf/linux/pace.h"
#include "source/perf/linux/tracer.h"
#include "source/process/descendants.h"

enum {
    NS_IN_A_MS = 1000 * 1000,
    RECOVERY_SHARE = 10, /* reading lost mappings again takes at most a tenth of the time */
    LONGEST_TRACING_TURN_NS = 50 * NS_IN_A_MS,
    MAX_STOPS_IN_A_ROW = 64,
    TRANSFER_PATIENCE_NS = 2000 * NS_IN_A_MS,
};

typedef struct recorder {
    usp_source source;
    usp_perf_session session;
    usp_attachment attachment;
    usp_pace pace;
    usp_lookout lookout;
    usp_tracer tracer;
    /* When a ring was last found full, if the mappings have not been read from /proc since; else 0.
     */
    uint64_t overflow_time;
    uint64_t next_recovery_time;
    bool has_ended, has_stops_left;
} recorder;

static usp_status prepare_for_languages(recorder *r, usp_sample *sample, bool *is_kept,
                                        usp_error *err) {
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(&r->session.processes, sample->pid, &process, err));
    usp_lookout_examine(&r->lookout, process);
    if (process->watch.is_unreadable)
        sample->state.mixed.languages = NULL;
    sample->state.mixed.is_stepped = process->watch.needs.needs_steps;
    sample->state.mixed.time = sample->time;
    return usp_tracer_judge(&r->tracer, process, sample, is_kept, err);
}

/* The session's sink, which thins out the samples of the fine rate, and drops those that stops
 * have replaced. */
static usp_status pass_on(void *state, usp_sample *samples, size_t count, usp_error *err) {
    recorder *r = state;
    bool has_periods = r->attachment.event.sample_type & PERF_SAMPLE_PERIOD;
    size_t kept = 0;
    for (usp_sample *sample = samples; sample < samples + count; sample++) {
        uint32_t weight = usp_pace_weigh(&r->pace, sample->time);
        if (weight == 0)
            continue;
        if (has_periods)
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

/* A process that has gone meanwhile, or is another user's, is passed over. */
static usp_status adopt(recorder *r, const usp_thread_ids *pids, usp_error *err) {
    for (size_t i = 0; i < pids->count; i++) {
        usp_status status = usp_processes_adopt(&r->session.processes, pids->items[i], err);
        if (status == USP_E_MEMORY || status == USP_E_LIMIT)
            return status;
    }
    return USP_OK;
}

/* Learns from /proc what the records that were dropped would have told. */
static usp_status recover_mappings(recorder *r, usp_error *err) {
    const usp_allocator *allocator = usp_source_allocator(&r->source);
    uint64_t started = usp_monotonic_ns();
    usp_thread_ids known = {0};
    usp_thread_ids pids = {0};
    bool has_memory = usp_processes_list_living(&r->session.processes, &known);
    for (size_t i = 0; has_memory && i < r->source.options.pid_count; i++)
        has_memory = usp_vector_push(allocator, &known, r->source.options.pids[i]);
    has_memory = has_memory && usp_list_descendants(allocator, known.items, known.count, &pids);
    usp_status status = has_memory ? adopt(r, &pids, err) : usp_fail_memory(err);
    usp_vector_deinit(allocator, &known);
    usp_vector_deinit(allocator, &pids);
    r->overflow_time = 0;
    r->next_recovery_time = started + RECOVERY_SHARE * (usp_monotonic_ns() - started);
    return status;
}

/* Delivers the records up to `time`, which is on our clock. */
static usp_status drain_up_to(recorder *r, uint64_t time, usp_error *err) {
    usp_attachment *attachment = &r->attachment;
    for (size_t cpu = 0; cpu < attachment->cpus.count; cpu++)
        USP_TRY(usp_ring_queue(&attachment->by_cpu[cpu].ring, &r->session,
                               time - r->session.clock_offset, err));
    usp_lookout_start_round(&r->lookout);
    size_t count = 0;
    usp_status status = usp_perf_session_sort(&r->session, UINT64_MAX, &count, err);
    if (status == USP_OK)
        status = usp_perf_session_deliver(&r->session, 0, count, err);
    usp_perf_session_dequeue(&r->session, r->session.queue.count);
    for (size_t cpu = 0; cpu < attachment->cpus.count; cpu++)
        if (usp_ring_release(&attachment->by_cpu[cpu].ring))
            r->overflow_time = usp_monotonic_ns();
    return status;
}

/* Records from before an overflow meet the mappings of their time, and later ones those of /proc.
 */
static usp_status drain(recorder *r, usp_error *err) {
    if (r->overflow_time && usp_monotonic_ns() >= r->next_recovery_time) {
        USP_TRY(drain_up_to(r, r->overflow_time, err));
        USP_TRY(recover_mappings(r, err));
    }
    return drain_up_to(r, usp_monotonic_ns(), err);
}

/* The rates overlap for a moment, so that no record of a mapping or a thread is missed. */
static void keep_pace(recorder *r) {
    if (!usp_pace_decide(&r->pace, usp_monotonic_ns(), r->session.processes.thread_exits))
        return;
    usp_attachment_enable(&r->attachment, r->pace.is_fine ? USP_RATE_FINE : USP_RATE_ASKED);
    usp_attachment_disable(&r->attachment, r->pace.is_fine ? USP_RATE_ASKED : USP_RATE_FINE);
}

static usp_status take_stops(recorder *r, usp_error *err) {
    usp_tracer *tracer = &r->tracer;
    usp_thread_stop stop;
    size_t count = 0;
    usp_tracing_thread_clear_changes(&tracer->tracees.thread);
    for (; count < MAX_STOPS_IN_A_ROW && usp_tracer_peek(tracer, &stop); count++) {
        USP_TRY(drain(r, err));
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
    uint64_t patience = (uint64_t)usp_lookout_patience_ms(&r->lookout);
    if (!tracees->thread.is_running)
        return (int)patience;
    uint64_t left = tracees->attention_time - usp_min(tracees->attention_time, usp_monotonic_ns());
    return r->has_stops_left ? 0 : (int)usp_min(patience, left / NS_IN_A_MS + 1);
}

static usp_status wait_and_deliver(recorder *r, usp_error *err) {
    const usp_tracing_thread *thread = &r->tracer.tracees.thread;
    r->has_ended = usp_attachment_wait(&r->attachment, thread->is_running ? thread->changes : -1,
                                       patience_ms(r));
    if (thread->is_running)
        USP_TRY(take_stops(r, err));
    USP_TRY(drain(r, err));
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
    t->status = drain(r, t->err);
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

/* Closing the threads' events is slow. They are let go first, since an ignored signal would cut a
 * traced thread's call short meanwhile, and nobody would complete it. */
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
    usp_account *account = &source->account;
    for (usp_rate rate = 0; rate < USP_RATE_COUNT; rate++)
        usp_attachment_disable(&r->attachment, rate);
    usp_status status = let_go_of_all(r, err);
    if (status == USP_OK)
        status = drain(r, err);
    /* A loss is recorded only with the next record that fits, so the last may be missing. */
    usp_event_totals totals = usp_attachment_read_totals(&r->attachment);
    r->session.lost_samples += totals.lost_samples;
    USP_TRY(usp_perf_session_give_account(&r->session, account, err));
    account->cpu_ns = account->measure->interval_ns ? totals.running_ns : 0;
    account->stack_supply = r->attachment.event.sample_stack_user < USP_LARGEST_STACK_COPY
                                ? USP_STACK_COPY_IS_SHORT
                                : USP_STACK_COPY_IS_LARGEST;
    usp_account_remark_on_count(account, r->attachment.refused_count,
                                "descendants were not sampled: they belong to another user");
    usp_tracer_give_account(&r->tracer);
    usp_lookout_give_account(&r->lookout, account);
    return status;
}

static usp_status describe_event(recorder *r, usp_error *err) {
    usp_perf_description *description = &r->session.description;
    usp_bytes bytes = {(const uint8_t *)&r->attachment.event, sizeof r->attachment.event};
    usp_cursor c = usp_cursor_over("event", bytes);
    usp_perf_attributes attributes;
    usp_perf_read_attributes(&c, &attributes);
    USP_TRY(usp_perf_add_event(description, &attributes, (usp_bytes){0}, err));
    if (r->source.options.event)
        description->events.items[0].name = r->source.options.event;
    return usp_perf_measures_settle(&r->session.measures, &r->source.account.measure, err);
}

static usp_status choose_event(recorder *r, usp_error *err) {
    usp_source_options *options = &r->source.options;
    usp_attachment *attachment = &r->attachment;
    uint32_t highest = usp_host_highest_rate(attachment->allocator);
    if (options->frequency > highest) {
        options->frequency = highest;
        usp_account_remark(&r->source.account,
                           "The rate was lowered to %u Hz, the most that "
                           "kernel.perf_event_max_sample_rate allows",
                           highest);
    }
    usp_kernel kernel;
    usp_live_describe_kernel(attachment->allocator, &kernel);
    r->session.description.machine = kernel.cpu;
    USP_TRY(usp_host_list_cpus(attachment->allocator, &attachment->cpus, err));
    USP_TRY(
        usp_event_choose(options, kernel.cpu, attachment->cpus.items[0], &attachment->event, err));
    USP_TRY(describe_event(r, err));
    if (r->source.account.measure->interval_ns)
        r->pace = usp_pace_for(options->frequency, highest);
    attachment->fine_frequency = r->pace.ratio * options->frequency;
    return USP_OK;
}

static usp_status start(usp_source *source, usp_error *err) {
    recorder *r = (recorder *)source;
    r->attachment.allocator = usp_source_allocator(source);
    r->session.clock_offset = usp_monotonic_offset(r->attachment.allocator, 0);
    source->processes = &r->session.processes;
    USP_TRY(usp_perf_session_init(&r->session, &source->options, true, err));
    r->session.sink = (usp_sample_sink){.consume = pass_on, .state = r};
    usp_lookout_init(&r->lookout, &r->session.processes);
    USP_TRY(choose_event(r, err));
    USP_TRY(usp_attachment_open(&r->attachment, &source->options, err));
    usp_tracer_init(&r->tracer, source, &r->session, &r->attachment, &r->lookout);
    if (r->attachment.fine_frequency == 0)
        r->pace.ratio = 0;
    usp_account_start_now(&source->account);
    /* The events start within execve, a moment before the kernel reports the new program. */
    if (source->options.waits_for_exec)
        return usp_processes_exec(&r->session.processes, source->options.pids[0], err);
    /* In this order, no mapping falls between the list in /proc and the records. */
    usp_attachment_enable(&r->attachment, USP_RATE_ASKED);
    return adopt(r, &r->attachment.pids, err);
}

static void deinit(usp_source *source) {
    recorder *r = (recorder *)source;
    usp_tracer_deinit(&r->tracer);
    usp_attachment_deinit(&r->attachment);
    usp_lookout_deinit(&r->lookout);
    usp_perf_session_deinit(&r->session);
}

const usp_source_kind usp_source_perf_events = {.size = sizeof(recorder),
                                                .start = start,
                                                .poll = poll_rings,
                                                .stop = stop,
                                                .deinit = deinit,
                                                .is_forbidden = usp_events_are_forbidden};
