#include "source/perf/linux/tracees.h"

#include "os/thread.h"
#include "source/process/proc_text.h"

#include <sys/ptrace.h>

enum {
    OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
              PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC,
    /* Threads that are not seized yet may start others. */
    MAX_LISTINGS = 8,
};

usp_tracee *usp_tracees_find(usp_tracees *tracees, uint32_t tid) {
    const usp_map_value *value = usp_map_find(&tracees->by_tid, tid);
    return value ? value->pointer : NULL;
}

usp_tracee *usp_tracees_add(usp_tracees *tracees, usp_thread_key thread) {
    usp_tracee *tracee = usp_alloc(tracees->allocator, 1, sizeof *tracee);
    usp_map_value *value = NULL;
    if (tracee && usp_vector_reserve(tracees->allocator, &tracees->list, tracees->list.count + 1))
        value = usp_map_insert(&tracees->by_tid, thread.tid);
    if (!value) {
        usp_free(tracees->allocator, tracee);
        return NULL;
    }
    *tracee = (usp_tracee){.pid = thread.pid,
                           .tid = thread.tid,
                           .index = tracees->list.count,
                           .trigger = USP_NO_TRIGGER};
    value->pointer = tracees->list.items[tracees->list.count++] = tracee;
    return tracee;
}

void usp_tracees_remove(usp_tracees *tracees, usp_tracee *tracee) {
    usp_trigger_close(&tracee->trigger);
    usp_tracee_silence(tracee);
    usp_sleep_log_close(&tracee->sleeps);
    usp_map_remove(&tracees->by_tid, tracee->tid);
    usp_tracee *last = tracees->list.items[--tracees->list.count];
    tracees->list.items[tracee->index] = last;
    last->index = tracee->index;
    tracees->leaving_count -= tracee->is_leaving;
    if (tracee->is_leaving || tracee->tid == tracee->pid) /* a held thread may await this */
        tracees->attention_time = 0;
    usp_free(tracees->allocator, tracee);
}

void usp_tracees_clear(usp_tracees *tracees) {
    while (tracees->list.count > 0)
        usp_tracees_remove(tracees, tracees->list.items[0]);
    usp_tracing_thread_end(&tracees->thread, NULL, NULL);
}

void usp_tracees_deinit(usp_tracees *tracees) {
    usp_tracees_clear(tracees);
    usp_vector_deinit(tracees->allocator, &tracees->list);
    usp_vector_deinit(tracees->allocator, &tracees->text);
    usp_map_deinit(&tracees->by_tid);
}

usp_bytes usp_tracees_read_file(usp_tracees *tracees, uint32_t tid, const char *name) {
    return usp_live_thread_text(tracees->allocator, tid, name, &tracees->text);
}

bool usp_tracees_has_ended(usp_tracees *tracees, uint32_t tid) {
    usp_bytes state = usp_stat_field(usp_tracees_read_file(tracees, tid, "stat"), USP_STAT_STATE);
    return state.size == 0 || state.data[0] == 'Z' || state.data[0] == 'X';
}

/* A trigger's signal that is on its way is recognised by the trigger's descriptor, so the
 * descriptor stays open. */
void usp_tracee_silence(usp_tracee *tracee) {
    usp_trigger_disarm(&tracee->trigger);
    usp_tripwires_remove(&tracee->tripwires);
    usp_tripwires_remove(&tracee->call_wire);
}

void usp_tracee_interrupt(usp_tracee *tracee) {
    tracee->is_interrupted = true;
    ptrace(PTRACE_INTERRUPT, (pid_t)tracee->tid, NULL, NULL);
}

void usp_tracee_arm(usp_tracees *tracees, usp_tracee *tracee, int signal) {
    tracee->unchecked_ns = 0;
    if (signal && usp_trigger_arm(&tracee->trigger, &tracees->plan, tracee->tid, signal)) {
        usp_tripwires_lay(&tracee->tripwires, &tracee->places, tracee->tid, signal);
        return;
    }
    usp_tracee_silence(tracee);
}

void usp_tracee_rearm(usp_tracees *tracees, usp_tracee *tracee) {
    if (!tracee->is_leaving)
        usp_tracee_arm(
            tracees, tracee,
            usp_trigger_choose_signal(usp_tracees_read_file(tracees, tracee->tid, "status")));
}

bool usp_tracee_has_stuck_signal(usp_tracees *tracees, const usp_tracee *tracee, int signal) {
    usp_bytes status = usp_tracees_read_file(tracees, tracee->tid, "status");
    return usp_status_has_signal(status, "SigPnd:", signal) &&
           usp_status_has_signal(status, "SigBlk:", signal);
}

/* Whether a failure to seize the thread is harmless: it has ended, or a traced thread has just
 * started it, so that it is traced already. If not, notes why its process falls back. */
static bool excuse_refusal(usp_tracees *tracees, usp_process *process, uint32_t tid) {
    uint64_t tracer =
        usp_status_number(usp_tracees_read_file(tracees, tid, "status"), "TracerPid:");
    if (tracer == tracees->thread.tid || usp_tracees_has_ended(tracees, tid))
        return true;
    usp_lookout_note_fallback(tracees->lookout, process,
                              tracer ? USP_FALLBACK_DEBUGGER : USP_FALLBACK_UNTRACEABLE);
    return false;
}

/* False when memory runs out. */
static bool seize_listed(usp_tracees *tracees, usp_process *process, const usp_thread_ids *tids) {
    for (size_t i = 0; i < tids->count; i++) {
        usp_thread_key thread = {process->pid, tids->items[i]};
        if (usp_tracees_find(tracees, thread.tid))
            continue;
        if (!usp_tracing_thread_seize(&tracees->thread, thread.pid, thread.tid, OPTIONS)) {
            if (excuse_refusal(tracees, process, thread.tid))
                continue;
            usp_tracees_dismiss(tracees, thread.pid);
            return true;
        }
        usp_tracee *tracee = usp_tracees_add(tracees, thread);
        if (!tracee)
            return false;
        usp_tracee_rearm(tracees, tracee);
    }
    return true;
}

/* The first thread is the one that signals go to, and that is likely to start another program. */
static void equip_first_thread(usp_tracees *tracees, const usp_process *process) {
    usp_tracee *first = usp_tracees_find(tracees, process->pid);
    if (!first || first->is_leaving || first->places.addresses[0])
        return;
    usp_sleep_log_open(&first->sleeps, first->tid);
    usp_tripwires_find_places(process->space, &first->places);
    usp_tracee_arm(tracees, first, first->trigger.signal);
}

bool usp_tracees_seize(usp_tracees *tracees, usp_process *process) {
    usp_thread_ids tids = {0};
    bool has_memory = true;
    size_t known_count = SIZE_MAX;
    for (size_t i = 0; has_memory && i < MAX_LISTINGS && known_count != tracees->list.count; i++) {
        known_count = tracees->list.count;
        has_memory =
            usp_live_list_threads(tracees->allocator, process->pid, &tids, NULL) != USP_E_MEMORY &&
            seize_listed(tracees, process, &tids);
    }
    usp_vector_deinit(tracees->allocator, &tids);
    equip_first_thread(tracees, process);
    return has_memory;
}

void usp_tracee_dismiss(usp_tracees *tracees, usp_tracee *tracee) {
    if (tracee->is_leaving || tracee->awaited == USP_AWAITS_DEPARTURES)
        return;
    usp_trigger_disarm(&tracee->trigger);
    tracee->is_leaving = true;
    tracees->leaving_count++;
    tracees->dismissal_time = usp_monotonic_ns();
    tracees->attention_time = 0;
    if (tracee->awaited == USP_AWAITS_NOTHING)
        usp_tracee_interrupt(tracee);
}

void usp_tracees_dismiss(usp_tracees *tracees, uint32_t pid) {
    for (size_t i = 0; i < tracees->list.count; i++)
        if (tracees->list.items[i]->pid == pid)
            usp_tracee_dismiss(tracees, tracees->list.items[i]);
}
