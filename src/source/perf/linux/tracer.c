#include "source/perf/linux/tracer.h"

#include "base/text.h"
#include "os/thread.h"
#include "source/perf/linux/debuggers.h"
#include "source/process/linux/registers.h"
#include "source/process/proc_text.h"

enum {
    DEFAULT_FREQUENCY = 100,
    /* How long an untraced process runs before it is seized. A fork that we missed is probably
     * about to start a program, which a tracer would rob of its privileges. The delay is also the
     * time between attempts on a process that could not be seized. */
    SEIZE_DELAY_NS = 50 * 1000 * 1000,
    REARM_PERIOD_NS = 10 * 1000 * 1000,
    /* A sample in the kernel can have language frames only if its system call is watched: the
       thread stops at the call's start and end. Each sample in a watched call earns its thread two
       more such stops, so long calls come to be watched all the time, and short ones seldom. */
    CALL_STOPS_FOR_A_PROVED_SAMPLE = 2,
    SHORTEST_RUN_OF_CALL_STOPS = 8,
    LONGEST_RUN_OF_CALL_STOPS = 64,
};

void usp_tracer_init(usp_tracer *tracer, usp_source *source, usp_perf_session *session,
                     const usp_attachment *attachment, usp_lookout *lookout) {
    const usp_source_options *options = &source->options;
    const usp_allocator *allocator = usp_source_allocator(source);
    tracer->source = source;
    tracer->session = session;
    tracer->tracees.allocator = tracer->tracees.by_tid.allocator = allocator;
    tracer->tracees.lookout = lookout;
    tracer->stack.allocator = allocator;
    tracer->stops = (usp_stops){&tracer->tracees, &source->account, session->clock_offset,
                                .own_child = options->waits_for_exec ? options->pids[0] : 0};
    tracer->frequency = options->is_frequency_chosen
                            ? options->frequency
                            : (uint32_t)usp_min(options->frequency, DEFAULT_FREQUENCY);
    tracer->can_trigger = usp_trigger_plan_for(&attachment->event, attachment->cpus.items[0],
                                               tracer->frequency, &tracer->tracees.plan);
}

void usp_tracer_deinit(usp_tracer *tracer) {
    usp_vector_deinit(tracer->tracees.allocator, &tracer->candidates);
    usp_stack_copy_deinit(&tracer->stack);
    usp_tracees_deinit(&tracer->tracees);
}

/* Makes the process a candidate for being seized, if it needs that. False when memory runs out. */
static bool nominate(usp_tracer *tracer, usp_process *process) {
    usp_process_watch *watch = &process->watch;
    if (!watch->needs.needs_thread_at_rest || watch->is_unreadable || tracer->is_closing ||
        usp_frame_copier_is_at_work(tracer->tracees.lookout->copier) ||
        usp_monotonic_ns() < watch->seize_time)
        return true;
    if (tracer->can_trigger)
        return usp_vector_push(tracer->tracees.allocator, &tracer->candidates, process->pid);
    usp_lookout_note_fallback(tracer->tracees.lookout, process, USP_FALLBACK_EVENT);
    return true;
}

/* For a sample of an untraced thread: nominates its process once the process has run for long
 * enough. */
static bool nominate_in_time(usp_tracer *tracer, usp_process *process) {
    usp_process_watch *watch = &process->watch;
    uint64_t now = usp_monotonic_ns();
    if (watch->first_sample_time == 0)
        watch->first_sample_time = now;
    if (now < watch->first_sample_time + SEIZE_DELAY_NS)
        return true;
    const usp_thread_ids *candidates = &tracer->candidates;
    bool is_nominated =
        candidates->count > 0 && candidates->items[candidates->count - 1] == process->pid;
    return is_nominated || nominate(tracer, process);
}

/* A thread whose time goes into system calls seldom stops for its trigger, so a tripwire waits
 * where its call returns. */
static void save_for_watching_calls(usp_tracee *tracee, uint64_t return_address) {
    if (tracee->is_watched || !tracee->trigger.signal ||
        ++tracee->saved_call_stops < SHORTEST_RUN_OF_CALL_STOPS)
        return;
    tracee->call_stops = SHORTEST_RUN_OF_CALL_STOPS;
    tracee->saved_call_stops = 0;
    usp_tripwires_remove(&tracee->call_wire);
    usp_tripwires_lay(&tracee->call_wire, &(usp_tripwire_places){{return_address}}, tracee->tid,
                      tracee->trigger.signal);
}

/* Returns whether a sample in the kernel is kept. A thread in a watched call is at rest, since it
 * stops at the call's end until the rings are drained. A sample at the very place of the trigger's
 * last stop is dropped, since the kernel was then working for us. */
static bool judge_kernel_sample(usp_tracer *tracer, usp_tracee *tracee, usp_sample *sample) {
    usp_thread_state *state = &sample->state;
    if (!state->has_registers)
        return true;
    const usp_arch *arch = usp_arch_of(state->registers.cpu);
    uint64_t pc = state->registers.values[arch->pc];
    state->mixed.is_at_rest = tracee->call_time && sample->time >= tracee->call_time;
    if (state->mixed.is_at_rest) {
        tracee->call_stops = (uint32_t)usp_min(tracee->call_stops + CALL_STOPS_FOR_A_PROVED_SAMPLE,
                                               LONGEST_RUN_OF_CALL_STOPS);
        return true;
    }
    if (pc == tracee->stop_pc && state->registers.values[arch->sp] == tracee->stop_sp)
        return false;
    tracer->unproved_kernel_samples++;
    save_for_watching_calls(tracee, pc);
    return true;
}

static void scale(usp_sample *sample, uint64_t factor) {
    sample->cpu_ns *= factor;
    for (size_t i = 1; i < sample->measure->column_count; i++)
        sample->values[i] *= factor;
}

/* For a thread whose trigger is overdue. The signal need not be pending, since the thread may have
 * taken it with sigwait. But threads also block all signals for a moment, as when they start a
 * process, so a signal that is not pending has to be found blocked twice. */
static bool keeps_signal_blocked(usp_tracees *tracees, usp_tracee *tracee) {
    usp_bytes status = usp_tracees_read_file(tracees, tracee->tid, "status");
    bool was_blocking = tracee->was_blocking;
    tracee->was_blocking = usp_status_has_signal(status, "SigBlk:", tracee->trigger.signal);
    return tracee->was_blocking &&
           (was_blocking || usp_status_has_signal(status, "SigPnd:", tracee->trigger.signal));
}

/* The trigger's stops replace a thread's ordinary samples, so those are dropped. If the thread
 * turns out to block the trigger's signal, this sample is kept, and stands for the dropped ones
 * too. */
static bool judge_triggered_sample(usp_tracer *tracer, usp_tracee *tracee, usp_sample *sample) {
    usp_tracees *tracees = &tracer->tracees;
    tracee->passed_over_samples++;
    if (tracee->unchecked_ns <= tracees->plan.interval_ns + sample->cpu_ns)
        return false;
    tracee->unchecked_ns = 0;
    if (!keeps_signal_blocked(tracees, tracee))
        return false;
    tracee->was_blocking = false;
    tracee->stuck_signal = tracee->trigger.signal;
    usp_trigger_disarm(&tracee->trigger);
    usp_tracee_rearm(tracees, tracee);
    usp_tracee_interrupt(tracee);
    scale(sample, tracee->passed_over_samples);
    tracee->passed_over_samples = 0;
    return true;
}

static bool judge_user_sample(usp_tracer *tracer, usp_process *process, usp_tracee *tracee,
                              usp_sample *sample) {
    usp_tracees *tracees = &tracer->tracees;
    tracee->unchecked_ns += sample->cpu_ns;
    if (tracee->trigger.signal)
        return sample->time < tracee->trigger.armed_time ||
               judge_triggered_sample(tracer, tracee, sample);
    if (tracee->unchecked_ns < REARM_PERIOD_NS || tracee->is_leaving || tracer->is_closing)
        return true;
    usp_bytes status = usp_tracees_read_file(tracees, tracee->tid, "status");
    int signal = usp_trigger_choose_signal(status);
    bool is_passing = !signal && usp_trigger_is_blocked_by_libc(status);
    usp_tracee_arm(tracees, tracee, signal);
    if (tracee->trigger.signal || is_passing || usp_tracees_has_ended(tracees, tracee->tid))
        return true;
    usp_fallback refusal =
        tracee->trigger.lacks_descriptor ? USP_FALLBACK_DESCRIPTORS : USP_FALLBACK_EVENT;
    usp_lookout_note_fallback(tracees->lookout, process,
                              signal ? refusal : USP_FALLBACK_SIGNALS_BLOCKED);
    return true;
}

usp_status usp_tracer_judge(usp_tracer *tracer, usp_process *process, usp_sample *sample,
                            bool *is_kept, usp_error *err) {
    usp_tracee *tracee = usp_tracees_find(&tracer->tracees, sample->tid);
    *is_kept = true;
    if (tracee && sample->state.is_in_kernel)
        *is_kept = judge_kernel_sample(tracer, tracee, sample);
    else if (tracee)
        *is_kept = judge_user_sample(tracer, process, tracee, sample);
    else if (process->watch.needs.needs_thread_at_rest && !nominate_in_time(tracer, process))
        return usp_fail_memory(err);
    return USP_OK;
}

/* False when memory runs out. */
static bool seize(usp_tracer *tracer, usp_process *process) {
    usp_tracees *tracees = &tracer->tracees;
    usp_process_watch *watch = &process->watch;
    uint64_t now = usp_monotonic_ns();
    if (!watch->needs.needs_thread_at_rest || now < watch->seize_time)
        return true;
    if (usp_process_may_trace(process)) {
        watch->seize_time = UINT64_MAX;
        usp_lookout_note_fallback(tracees->lookout, process, USP_FALLBACK_DEBUGGER);
        usp_tracees_dismiss(tracees, process->pid);
        return true;
    }
    if (watch->debugger && usp_tracees_has_ended(tracees, watch->debugger))
        watch->debugger = 0;
    bool has_memory = watch->debugger || usp_tracees_seize(tracees, process);
    if (!usp_tracees_find(tracees, process->live.pid))
        watch->seize_time = now + SEIZE_DELAY_NS;
    return has_memory;
}

/* A process may have started another program just before it was seized. */
static bool review_process(usp_tracer *tracer, usp_process *process) {
    usp_tracees *tracees = &tracer->tracees;
    usp_lookout_examine(tracees->lookout, process);
    if (tracees->thread.is_running && !process->watch.is_program_reviewed) {
        process->watch.is_program_reviewed = true;
        usp_make_way_for_program(tracees, process);
    }
    if (!process->watch.needs.needs_thread_at_rest && usp_tracees_find(tracees, process->pid))
        usp_tracees_dismiss(tracees, process->pid);
    return nominate(tracer, process);
}

usp_status usp_tracer_review(usp_tracer *tracer, usp_error *err) {
    usp_lookout *lookout = tracer->tracees.lookout;
    for (usp_process *process; (process = usp_lookout_take_remapped(lookout));)
        if (!review_process(tracer, process))
            return usp_fail_memory(err);
    while (tracer->tracees.thread.is_running && tracer->candidates.count > 0) {
        usp_process *process = usp_processes_find(
            lookout->processes, tracer->candidates.items[--tracer->candidates.count]);
        if (process && !tracer->is_closing && !seize(tracer, process))
            return usp_fail_memory(err);
    }
    return USP_OK;
}

bool usp_tracer_peek(usp_tracer *tracer, usp_thread_stop *stop) {
    if (!usp_stops_peek(&tracer->stops, stop))
        return false;
    usp_thread_state *state = &tracer->sample.state;
    uint32_t flags = 0;
    state->has_registers = stop->cause == USP_STOPPED_BY_TRIGGER &&
                           usp_read_stopped_registers(stop->tid, &state->registers, &flags);
    if (state->has_registers) {
        const usp_arch *arch = usp_arch_of(state->registers.cpu);
        usp_tracee *tracee = usp_tracees_find(&tracer->tracees, stop->tid);
        state->pc = tracee->stop_pc = state->registers.values[arch->pc];
        tracee->stop_sp = state->registers.values[arch->sp];
    }
    return true;
}

static void describe(usp_tracer *tracer, const usp_tracee *tracee, usp_process *process,
                     uint64_t period) {
    usp_perf_session *session = tracer->session;
    usp_sample *sample = &tracer->sample;
    sample->measure = tracer->source->account.measure;
    sample->pid = tracee->pid;
    sample->tid = tracee->tid;
    sample->process_name = process->name;
    sample->thread_name = usp_processes_thread_name(&session->processes, tracee->tid);
    sample->time = usp_monotonic_ns();
    usp_perf_attributes attributes = session->description.events.items[0].attributes;
    attributes.interval_ns = tracer->tracees.plan.interval_ns;
    usp_perf_weigh_sample(sample, &attributes, period);

    usp_thread_state *state = &sample->state;
    state->space = process->space;
    state->jit = process->jit;
    state->mixed =
        (usp_mixed_thread){process->languages, &process->memory, tracee->tid, .is_at_rest = true};
    state->kernel = &session->kernel;
    state->machine = session->description.machine;
    state->memory = usp_stack_copy_start(&tracer->stack, tracee->tid, tracee->stop_sp);
}

/* The process is examined again, since it can make its memory unreadable at any time. */
static usp_status sample_stopped(usp_tracer *tracer, usp_tracee *tracee, usp_error *err) {
    usp_tracees *tracees = &tracer->tracees;
    uint64_t period = usp_trigger_weigh(&tracee->trigger, &tracees->plan);
    tracee->passed_over_samples = tracee->unchecked_ns = 0;
    tracee->was_blocking = false;
    usp_process *process = usp_processes_find(tracees->lookout->processes, tracee->pid);
    if (period == 0 || !process || tracee->stuck_signal)
        return USP_OK;
    usp_lookout_examine(tracees->lookout, process);
    if (process->watch.is_unreadable) {
        usp_tracees_dismiss(tracees, tracee->pid);
        return USP_OK;
    }
    if (!tracer->language)
        tracer->language = process->watch.needs.language_name;
    describe(tracer, tracee, process, period);
    tracer->source->account.sampled_cpu_ns += tracer->sample.cpu_ns;
    return usp_sample_sink_take(&tracer->source->options.sink, &tracer->sample, err);
}

/* The thread is let go even after a failure. */
usp_status usp_tracer_take(usp_tracer *tracer, const usp_thread_stop *stop, usp_error *err) {
    usp_status status = USP_OK;
    if (tracer->sample.state.has_registers && !tracer->is_closing)
        status = sample_stopped(tracer, usp_tracees_find(&tracer->tracees, stop->tid), err);
    return usp_stops_take(&tracer->stops, stop) ? status : usp_fail_memory(err);
}

bool usp_tracer_close(usp_tracer *tracer, bool is_late) {
    bool may_end = true;
    tracer->is_closing = true;
    for (size_t i = 0; i < tracer->tracees.list.count; i++) {
        usp_tracee *tracee = tracer->tracees.list.items[i];
        usp_release *release = &tracee->release;
        usp_tracee_silence(tracee);
        tracee->call_stops = 0;
        may_end &= !release->is_finishing_transfer && !tracee->stuck_signal;
        if (!is_late || !release->is_finishing_transfer || release->is_hurried)
            continue;
        usp_release_hurry(release, tracee->tid);
        usp_account_warn(&tracer->source->account,
                         "thread %u was still in a transfer that a signal had interrupted, so its "
                         "call returns a short count",
                         tracee->tid);
    }
    return may_end;
}

void usp_tracer_give_account(const usp_tracer *tracer) {
    usp_account *account = &tracer->source->account;
    char number[USP_GROUPED_NUMBER_SIZE];
    if (!tracer->language)
        return;
    usp_account_remark(account, "%s threads were sampled at %u Hz, by stopping them; -F sets that",
                       tracer->language, tracer->frequency);
    if (tracer->unproved_kernel_samples)
        usp_account_remark(account,
                           "%s in the kernel have no %s frames: their thread had moved on by the "
                           "time that they were read",
                           usp_format_grouped(tracer->unproved_kernel_samples, number),
                           tracer->language);
}
