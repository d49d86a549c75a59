#include "source/process/linux/release.h"

#include "source/process/live.h"
#include "source/process/proc_text.h"

bool usp_seize_and_stop(uint32_t tid) {
    if (ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, (void *)(uintptr_t)PTRACE_O_TRACESYSGOOD) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL);
    return true;
}

/* The kernel drops an ignored signal when it is sent, unless the thread is traced. */
static bool is_ignored(uint32_t tid, int signal) {
    bool is_ignored_by_default =
        signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    usp_buffer text = {0};
    bool is_read = usp_live_read_file(NULL, tid, "status", &text, NULL) == USP_OK;
    usp_bytes status = usp_buffer_bytes(&text);
    bool ignores =
        is_read && (usp_status_has_signal(status, "SigIgn:", signal) ||
                    (is_ignored_by_default && !usp_status_has_signal(status, "SigCgt:", signal)));
    usp_vector_deinit(NULL, &text);
    return ignores;
}

bool usp_stop_is_our_doing(uint32_t tid, int stop) {
    return stop == USP_INTERRUPT_STOP ||
           (usp_stop_signal(stop) && is_ignored(tid, usp_stop_signal(stop)));
}

static bool run_to_next_stop(const usp_release *release, uint32_t tid) {
    return ptrace(PTRACE_SYSCALL, (pid_t)tid, NULL, NULL) == 0 &&
           (!release->is_hurried || ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL) == 0);
}

static bool issue_next_call(const usp_release *release, uint32_t tid) {
    usp_system_call next;
    return !release->is_hurried &&
           usp_transfer_next_call(&release->transfer, (uint64_t)release->first_call.result,
                                  &next) &&
           usp_reissue_call(tid, &next) && run_to_next_stop(release, tid);
}

static bool start_finishing(usp_release *release, uint32_t tid) {
    usp_system_call *call = &release->first_call;
    return usp_read_stopped_call(tid, call) && call->result > 0 && usp_confirm_call(tid, call) &&
           usp_transfer_recognise(tid, call, &release->transfer) && issue_next_call(release, tid);
}

/* A call that was interrupted is issued again. If a real signal was the cause, the thread stops for
 * that before it gets there, and the transfer ends as it would have without us. */
static bool go_on_finishing(usp_release *release, uint32_t tid, int stop) {
    if (stop != USP_CALL_STOP)
        return !release->is_hurried && usp_stop_is_our_doing(tid, stop) &&
               run_to_next_stop(release, tid);
    release->is_in_call = !release->is_in_call;
    if (release->is_in_call)
        return run_to_next_stop(release, tid);
    usp_system_call call;
    if (!usp_read_stopped_call(tid, &call))
        return false;
    release->first_call.result += call.result > 0 ? call.result : 0;
    return (call.result > 0 || usp_call_was_interrupted(&call)) && issue_next_call(release, tid);
}

bool usp_release_mend(usp_release *release, uint32_t tid, int stop) {
    if (release->is_finishing_transfer) {
        if (go_on_finishing(release, tid, stop))
            return false;
        usp_write_stopped_call(tid, &release->first_call);
    } else if (usp_stop_is_our_doing(tid, stop)) {
        release->is_finishing_transfer = start_finishing(release, tid);
        if (release->is_finishing_transfer)
            return false;
        usp_restart_interrupted_call(tid, &release->seen_waiting);
    }
    *release = (usp_release){0};
    return true;
}

bool usp_release_thread(usp_release *release, uint32_t tid, int stop) {
    return usp_release_mend(release, tid, stop) &&
           ptrace(PTRACE_DETACH, (pid_t)tid, NULL, (void *)(intptr_t)usp_stop_signal(stop)) == 0;
}

void usp_release_hurry(usp_release *release, uint32_t tid) {
    release->is_hurried = true;
    ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL);
}
