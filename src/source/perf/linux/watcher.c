/* The continuous source: it samples a tree of processes, a cgroup or the whole machine for as long
 * as it is left to, in periods. It never stops a thread, trusts no process, and labels each sample
 * with where its process runs. Samples are few, so it sleeps until the next one comes. */
#include "source/perf/linux/labeller.h"
#include "source/perf/linux/late_reader.h"
#include "source/perf/linux/live_events.h"
#include "source/process/forgetting.h"
#include "source/process/live.h"
#include "source/process/proc_text.h"

enum { PATIENCE_MS = 100 };

typedef struct watcher {
    usp_source source;
    usp_live_events events;
    usp_labeller labeller;
    usp_late_reader late_reader;
    /* Of this period. */
    const char *language_read_late; /* for want of BPF; NULL if there was none */
    bool has_met_hidden_process;
} watcher;

static usp_status read_late(watcher *w, const usp_process *process, usp_sample *sample,
                            usp_error *err) {
    usp_late_outcome outcome = USP_LATE_HAS_NONE;
    if (!usp_late_reader_read(&w->late_reader, &w->events.session.processes, sample, &outcome))
        return usp_fail_memory(err);
    w->source.account.torn_reads += outcome == USP_LATE_IS_TORN;
    w->language_read_late = process->watch.needs.language_name;
    return USP_OK;
}

/* With BPF nothing is read late, so that every frame is exact. The few samples from before a
 * runtime is recognised then have only native frames. */
static usp_status find_language_frames(watcher *w, usp_sample *sample, usp_error *err) {
    const usp_thread_state *state = &sample->state;
    usp_process *process = NULL;
    USP_TRY(usp_live_events_prepare(&w->events, sample, &process, err));
    bool lacks_frames = process->watch.needs.needs_thread_at_rest &&
                        !usp_frame_copier_is_at_work(&w->events.copier);
    return lacks_frames && state->mixed.languages && state->has_registers
               ? read_late(w, process, sample, err)
               : USP_OK;
}

/* The session's sink. The kernel gives the id 0 to a process outside our pid namespace. */
static usp_status pass_on(void *state, usp_sample *samples, size_t count, usp_error *err) {
    watcher *w = state;
    for (usp_sample *sample = samples; sample < samples + count; sample++) {
        w->has_met_hidden_process |= sample->pid == 0 && sample->state.has_registers;
        if (sample->pid == 0)
            continue;
        sample->is_walked = false;
        if (sample->state.mixed.languages)
            USP_TRY(find_language_frames(w, sample, err));
        if (!usp_labeller_label(&w->labeller, sample))
            return usp_fail_memory(err);
        w->source.account.sampled_cpu_ns += sample->cpu_ns;
        USP_TRY(usp_sample_sink_take(&w->source.options.sink, sample, err));
    }
    return USP_OK;
}

static usp_status start(usp_source *source, usp_error *err) {
    watcher *w = (watcher *)source;
    /* The hardware's counters are left to others, and its cycles are no measure of time. */
    source->options.event = "cpu-clock";
    w->late_reader.mixer.allocator = usp_source_allocator(source);
    usp_labeller_init(&w->labeller, usp_source_allocator(source));
    USP_TRY(usp_live_events_init(&w->events, source, (usp_sample_sink){pass_on, .state = w}, err));
    w->events.session.kernel.hides_addresses = true;
    return usp_live_events_start(&w->events, err);
}

static usp_status drain(watcher *w, usp_error *err) {
    USP_TRY(usp_live_events_drain(&w->events, err));
    for (usp_process *process; (process = usp_lookout_take_remapped(&w->events.lookout));)
        if (usp_frame_copier_may_work(&w->events.copier))
            usp_lookout_examine(&w->events.lookout, process);
    return USP_OK;
}

/* Call this once the events have ended. It fails if a process still runs, since the kernel has then
 * taken that process's events away. */
static usp_status check_that_all_have_ended(const usp_source *source, usp_error *err) {
    usp_buffer stat = {0};
    usp_status status = USP_OK;
    for (size_t i = 0; status == USP_OK && i < source->options.pid_count; i++) {
        uint32_t pid = source->options.pids[i];
        if (usp_live_read_file(NULL, pid, "stat", &stat, NULL) != USP_OK ||
            usp_stat_shows_exit(usp_buffer_bytes(&stat)))
            continue;
        status = usp_fail(err, USP_E_UNSUPPORTED,
                          "is no longer sampled, as happens when it starts a set-uid program");
        usp_error_add_subject(err, "process %u", pid);
    }
    usp_vector_deinit(NULL, &stat);
    return status;
}

static usp_status poll_rings(usp_source *source, bool *has_ended, usp_error *err) {
    watcher *w = (watcher *)source;
    *has_ended =
        usp_attachment_wait(&w->events.attachment, -1, source->is_hurried ? 0 : PATIENCE_MS);
    USP_TRY(drain(w, err));
    return *has_ended ? check_that_all_have_ended(source, err) : USP_OK;
}

static usp_status give_account(watcher *w, usp_error *err) {
    usp_account *account = &w->source.account;
    USP_TRY(drain(w, err));
    if (w->language_read_late)
        usp_account_remark(
            account,
            "%s stacks stand alone, without native frames: they are read a moment "
            "after each sample, and may show the wait that follows some work, since %s",
            w->language_read_late, usp_frame_copier_obstacle(&w->events.copier));
    if (w->has_met_hidden_process)
        usp_account_remark(account, "Processes outside this pid namespace are left out; in a "
                                    "container, use the host's namespace");
    w->language_read_late = NULL;
    w->has_met_hidden_process = false;
    usp_lookout_give_account(&w->events.lookout, account);
    return usp_live_events_give_account(&w->events, err);
}

static usp_status end_period(usp_source *source, usp_error *err) {
    watcher *w = (watcher *)source;
    USP_TRY(give_account(w, err));
    usp_labeller_end_period(&w->labeller);
    /* A cgroup or a machine may have very many idle processes. Watching those takes privileges,
     * with which a forgotten process's files can be found again, deleted ones too. */
    bool forgets_idle_ones = source->options.pid_count == 0;
    return usp_processes_end_period(source->processes, forgets_idle_ones, err);
}

static usp_status stop(usp_source *source, usp_error *err) {
    watcher *w = (watcher *)source;
    usp_attachment_disable(&w->events.attachment, USP_RATE_ASKED);
    return drain(w, err);
}

static void deinit(usp_source *source) {
    watcher *w = (watcher *)source;
    usp_late_reader_deinit(&w->late_reader);
    usp_labeller_deinit(&w->labeller);
    usp_live_events_deinit(&w->events);
}

const usp_source_kind usp_source_continuous = {.size = sizeof(watcher),
                                               .start = start,
                                               .poll = poll_rings,
                                               .stop = stop,
                                               .end_period = end_period,
                                               .deinit = deinit,
                                               .is_forbidden = usp_events_are_forbidden};
