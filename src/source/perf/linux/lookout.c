#include "source/perf/linux/lookout.h"

#include "base/text.h"

#include <inttypes.h>

enum {
    NATIVE_PATIENCE_MS = 20,
    /* Any process may load a runtime, and its samples lack that language until it is noticed. */
    USUAL_PATIENCE_MS = 10,
    /* The frames of HotSpot and V8 point to data that may soon be moved or freed. */
    STEPPING_PATIENCE_MS = 5,
    /* Programs start in bursts, and the next may be an interpreter or a debugger. */
    STARTING_PATIENCE_MS = 2,
    STEPPING_LINGER_NS = 1000 * 1000 * 1000,
    STARTING_LINGER_NS = 20 * 1000 * 1000,
    OTHERS_TEXT_SIZE = 48,
};

static const char *const explanations[USP_FALLBACK_COUNT] = {
    [USP_FALLBACK_UNREADABLE] = "its memory may not be read; that needs the process to be yours "
                                "and dumpable, and kernel.yama.ptrace_scope to allow it",
    [USP_FALLBACK_UNTRACEABLE] = "it may not be traced; in a container that needs the ptrace call "
                                 "allowed",
    [USP_FALLBACK_DEBUGGER] = "it has a debugger or may start one, and a thread can have only one "
                              "tracer",
    [USP_FALLBACK_SIGNALS_BLOCKED] = "a thread that blocks both SIGURG and SIGWINCH cannot be "
                                     "stopped to read them",
    [USP_FALLBACK_EVENT] = "this event cannot be made to stop a thread in its own code",
    [USP_FALLBACK_DESCRIPTORS] =
        "each thread takes a file descriptor, and they ran out; 'ulimit -Hn' shows the limit",
};

void usp_lookout_init(usp_lookout *lookout, usp_processes *processes, usp_frame_copier *copier) {
    *lookout = (usp_lookout){.processes = processes, .copier = copier, .round = 1};
    if (processes->frames == USP_FRAMES_NATIVE)
        return;
    processes->remapped = &lookout->remapped;
    lookout->starting_time = usp_monotonic_ns();
}

void usp_lookout_deinit(usp_lookout *lookout) {
    if (lookout->processes)
        usp_vector_deinit(lookout->processes->by_pid.allocator, &lookout->remapped);
}

void usp_lookout_start_round(usp_lookout *lookout) {
    lookout->round++;
    usp_page_copies_forget(&lookout->processes->pages);
}

void usp_lookout_examine(usp_lookout *lookout, usp_process *process) {
    usp_process_watch *watch = &process->watch;
    if (!process->languages || watch->round == lookout->round)
        return;
    watch->round = lookout->round;
    watch->needs = usp_languages_survey(process->languages, process->space);
    if (!watch->needs.is_any_loaded)
        return;
    if (watch->needs.needs_steps)
        lookout->stepping_time = usp_monotonic_ns();
    /* A process that has ended keeps its languages, whose caches may still know its frames. */
    usp_live_access access = usp_process_reach_memory(process);
    if (access != USP_LIVE_GONE)
        watch->is_unreadable = access == USP_LIVE_DENIED;
    if (watch->is_unreadable)
        usp_lookout_note_fallback(lookout, process, USP_FALLBACK_UNREADABLE);
    else if (watch->needs.needs_thread_at_rest && !watch->has_told_copier)
        usp_frame_copier_cover(lookout->copier, process);
    watch->has_told_copier = watch->needs.needs_thread_at_rest && !watch->is_unreadable;
}

usp_process *usp_lookout_take_remapped(usp_lookout *lookout) {
    if (lookout->remapped.count > 0)
        lookout->starting_time = usp_monotonic_ns();
    while (lookout->remapped.count > 0) {
        usp_process *process = usp_processes_find(
            lookout->processes, lookout->remapped.items[--lookout->remapped.count]);
        if (process && process->thread_count > 0)
            return process;
    }
    return NULL;
}

int usp_lookout_patience_ms(const usp_lookout *lookout) {
    uint64_t now = usp_monotonic_ns();
    if (lookout->processes->frames == USP_FRAMES_NATIVE)
        return NATIVE_PATIENCE_MS;
    if (now - lookout->starting_time < STARTING_LINGER_NS)
        return STARTING_PATIENCE_MS;
    return now - lookout->stepping_time < STEPPING_LINGER_NS ? STEPPING_PATIENCE_MS
                                                             : USUAL_PATIENCE_MS;
}

void usp_lookout_note_fallback(usp_lookout *lookout, usp_process *process, usp_fallback reason) {
    usp_process_watch *watch = &process->watch;
    if (!watch->needs.is_any_loaded || watch->noted_fallbacks >> reason & 1)
        return;
    watch->noted_fallbacks |= 1U << reason;
    usp_fallback_tally *tally = &lookout->fallbacks[reason];
    if (tally->process_count++ == 0)
        *tally = (usp_fallback_tally){1, process->pid, process->name, watch->needs.language_name};
}

void usp_lookout_give_account(usp_lookout *lookout, usp_account *account) {
    for (usp_fallback reason = 0; reason < USP_FALLBACK_COUNT; reason++) {
        const usp_fallback_tally *tally = &lookout->fallbacks[reason];
        char others[OTHERS_TEXT_SIZE] = "";
        if (tally->process_count > 1)
            usp_format(others, sizeof others, " and %" PRIu64 " more", tally->process_count - 1);
        if (tally->process_count > 0)
            usp_account_remark(account,
                               "%s frames are missing from process %u (%s)%s, which fell back to "
                               "native frames: %s",
                               tally->language, tally->pid, tally->process_name, others,
                               explanations[reason]);
    }
    memset(lookout->fallbacks, 0, sizeof lookout->fallbacks);
}
