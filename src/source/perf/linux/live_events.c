#include "source/perf/linux/live_events.h"

#include "os/linux/time_namespace.h"
#include "os/thread.h"
#include "source/process/descendants.h"

enum { RECOVERY_SHARE = 10 }; /* reading lost mappings again takes at most a tenth of the time */

static usp_status describe_event(usp_live_events *events, usp_error *err) {
    usp_perf_description *description = &events->session.description;
    usp_bytes bytes = {(const uint8_t *)&events->attachment.event, sizeof events->attachment.event};
    usp_cursor c = usp_cursor_over("event", bytes);
    usp_perf_attributes attributes;
    usp_perf_read_attributes(&c, &attributes);
    USP_TRY(usp_perf_add_event(description, &attributes, (usp_bytes){0}, err));
    if (events->source->options.event)
        description->events.items[0].name = events->source->options.event;
    return usp_perf_measures_settle(&events->session.measures, &events->source->account.measure,
                                    err);
}

static usp_status choose_event(usp_live_events *events, usp_error *err) {
    usp_source_options *options = &events->source->options;
    usp_attachment *attachment = &events->attachment;
    events->highest_frequency = usp_host_highest_rate(attachment->allocator);
    if (options->frequency > events->highest_frequency) {
        options->frequency = events->highest_frequency;
        usp_account_remark(&events->source->account,
                           "The rate was lowered to %u Hz, the most that "
                           "kernel.perf_event_max_sample_rate allows",
                           options->frequency);
    }
    usp_kernel kernel;
    usp_live_describe_kernel(attachment->allocator, &kernel);
    events->session.description.machine = kernel.cpu;
    USP_TRY(usp_host_list_cpus(attachment->allocator, &attachment->cpus, err));
    USP_TRY(
        usp_event_choose(options, kernel.cpu, attachment->cpus.items[0], &attachment->event, err));
    if (events->session.processes.adopts_on_demand)
        usp_event_ask_for_cgroups(&attachment->event, attachment->cpus.items[0]);
    return describe_event(events, err);
}

usp_status usp_live_events_init(usp_live_events *events, usp_source *source, usp_sample_sink sink,
                                usp_error *err) {
    bool has_periods = source->kind->end_period != NULL;
    events->source = source;
    events->attachment.allocator = usp_source_allocator(source);
    events->attachment.is_sparse = has_periods;
    events->session.clock_offset = usp_monotonic_offset(events->attachment.allocator, 0);
    source->processes = &events->session.processes;
    USP_TRY(usp_perf_session_init(&events->session, &source->options, true, err));
    if (has_periods)
        usp_processes_watch_at_length(source->processes);
    events->session.sink = sink;
    usp_lookout_init(&events->lookout, &events->session.processes, &events->copier);
    return choose_event(events, err);
}

void usp_live_events_deinit(usp_live_events *events) {
    usp_attachment_deinit(&events->attachment);
    usp_frame_copier_deinit(&events->copier);
    usp_lookout_deinit(&events->lookout);
    usp_perf_session_deinit(&events->session);
}

/* A process that has gone meanwhile, or is another user's, is passed over. */
static usp_status adopt(usp_live_events *events, const usp_thread_ids *pids, usp_error *err) {
    for (size_t i = 0; i < pids->count; i++) {
        usp_status status = usp_processes_adopt(&events->session.processes, pids->items[i], err);
        if (status == USP_E_MEMORY || status == USP_E_LIMIT)
            return status;
    }
    return USP_OK;
}

static usp_status attach(usp_live_events *events, usp_error *err) {
    const usp_source_options *options = &events->source->options;
    usp_attachment *attachment = &events->attachment;
    bool wants_copies = options->frames != USP_FRAMES_NATIVE && !options->forgoes_bpf;
    if (wants_copies)
        usp_frame_copier_init(&events->copier, attachment->allocator,
                              (uint64_t)options->frequency * attachment->cpus.count);
    attachment->gate = events->copier.gate;
    USP_TRY(usp_attachment_open(attachment, options, err));
    if (!attachment->gate.is_open)
        usp_frame_copier_give_up(&events->copier, "this kind of event cannot run a BPF program");
    return USP_OK;
}

usp_status usp_live_events_start(usp_live_events *events, usp_error *err) {
    const usp_source_options *options = &events->source->options;
    USP_TRY(attach(events, err));
    usp_account_start_now(&events->source->account);
    /* The events start within execve, a moment before the kernel reports the new program. */
    if (options->waits_for_exec)
        return usp_processes_exec(&events->session.processes, options->pids[0], err);
    /* In this order, no mapping falls between the list in /proc and the records. */
    usp_attachment_enable(&events->attachment, USP_RATE_ASKED);
    return adopt(events, &events->attachment.pids, err);
}

static usp_status adopt_all_again(usp_live_events *events, usp_error *err) {
    const usp_allocator *allocator = events->attachment.allocator;
    const usp_source_options *options = &events->source->options;
    usp_thread_ids known = {0};
    usp_thread_ids pids = {0};
    bool has_memory = usp_processes_list_living(&events->session.processes, &known);
    for (size_t i = 0; has_memory && i < options->pid_count; i++)
        has_memory = usp_vector_push(allocator, &known, options->pids[i]);
    has_memory = has_memory && usp_list_descendants(allocator, known.items, known.count, &pids);
    usp_status status = has_memory ? adopt(events, &pids, err) : usp_fail_memory(err);
    usp_vector_deinit(allocator, &known);
    usp_vector_deinit(allocator, &pids);
    return status;
}

/* Learns from /proc what the records that were dropped would have told. */
static usp_status recover_mappings(usp_live_events *events, usp_error *err) {
    uint64_t started = usp_monotonic_ns();
    usp_status status = USP_OK;
    if (events->session.processes.adopts_on_demand)
        usp_processes_doubt_mappings(&events->session.processes);
    else
        status = adopt_all_again(events, err);
    events->overflow_time = 0;
    events->next_recovery_time = started + RECOVERY_SHARE * (usp_monotonic_ns() - started);
    return status;
}

/* Delivers the records up to `time`, which is on our clock. */
static usp_status drain_up_to(usp_live_events *events, uint64_t time, usp_error *err) {
    usp_attachment *attachment = &events->attachment;
    usp_perf_session *session = &events->session;
    uint64_t kernels_time = time - session->clock_offset;
    for (size_t cpu = 0; cpu < attachment->cpus.count; cpu++)
        USP_TRY(usp_ring_queue(&attachment->by_cpu[cpu].ring, session, kernels_time, err));
    usp_frame_copier_collect(&events->copier);
    usp_lookout_start_round(&events->lookout);
    size_t count = 0;
    usp_status status = usp_perf_session_sort(session, UINT64_MAX, &count, err);
    if (status == USP_OK)
        status = usp_perf_session_deliver(session, 0, count, err);
    usp_perf_session_dequeue(session, session->queue.count);
    usp_frame_copies_forget(&events->copier.copies, kernels_time);
    for (size_t cpu = 0; cpu < attachment->cpus.count; cpu++)
        if (usp_ring_release(&attachment->by_cpu[cpu].ring))
            events->overflow_time = usp_monotonic_ns();
    return status;
}

/* Records from before a ring overflowed are delivered with the mappings of their time. The mappings
 * are then read from /proc, for the later records. */
usp_status usp_live_events_drain(usp_live_events *events, usp_error *err) {
    if (events->overflow_time && usp_monotonic_ns() >= events->next_recovery_time) {
        USP_TRY(drain_up_to(events, events->overflow_time, err));
        USP_TRY(recover_mappings(events, err));
    }
    return drain_up_to(events, usp_monotonic_ns(), err);
}

usp_status usp_live_events_prepare(usp_live_events *events, usp_sample *sample,
                                   usp_process **process, usp_error *err) {
    USP_TRY(usp_processes_get(&events->session.processes, sample->pid, process, err));
    usp_process_watch *watch = &(*process)->watch;
    usp_mixed_thread *mixed = &sample->state.mixed;
    usp_lookout_examine(&events->lookout, *process);
    if (watch->is_unreadable)
        mixed->languages = NULL;
    mixed->is_stepped = watch->needs.needs_steps;
    mixed->time = sample->time;
    if (!watch->needs.needs_thread_at_rest || !usp_frame_copier_is_at_work(&events->copier))
        return USP_OK;
    mixed->copy =
        usp_frame_copies_take(&events->copier.copies, sample->state.processor,
                              sample->time - events->session.clock_offset, &(*process)->memory);
    watch->has_told_copier &= mixed->copy != NULL;
    return USP_OK;
}

/* A loss is recorded only with the next record that fits, so the kernel's totals are asked too. An
 * event of the whole machine also runs while the machine is idle, so its time tells nothing. */
usp_status usp_live_events_give_account(usp_live_events *events, usp_error *err) {
    usp_account *account = &events->source->account;
    usp_perf_session *session = &events->session;
    usp_event_totals totals = usp_attachment_read_totals(&events->attachment);
    USP_TRY(usp_perf_session_give_account(session, account, err));
    totals.lost_samples = usp_max(totals.lost_samples, usp_perf_session_lost(session));
    account->lost_samples = totals.lost_samples - events->accounted.lost_samples;
    if (account->measure->interval_ns && !events->source->options.is_machine_wide)
        account->cpu_ns =
            totals.running_ns - usp_min(totals.running_ns, events->accounted.running_ns);
    account->stack_supply = events->attachment.event.sample_stack_user < USP_LARGEST_STACK_COPY
                                ? USP_STACK_COPY_IS_SHORT
                                : USP_STACK_COPY_IS_LARGEST;
    usp_account_remark_on_count(account, events->attachment.refused_count,
                                "descendants were not sampled: they belong to another user");
    events->accounted = totals;
    session->throttlings = 0;
    return USP_OK;
}
