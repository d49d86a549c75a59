#include "source/perf/linux/stops.h"

#include "base/text.h"
#include "os/thread.h"
#include "source/perf/linux/debuggers.h"
#include "source/process/linux/timed_wait.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    OUR_TRACEES = __WALL | __WNOTHREAD,
    LONGEST_HOLD_NS = 1000 * 1000 * 1000,
    SWEEP_PERIOD_NS = 1000 * 1000 * 1000,
    /* A thread that was let go before execve is not seized again until the call is surely over. */
    EXEC_PATIENCE_NS = 50 * 1000 * 1000,
    /* A new process is watched for long enough to reset all its signals and start a program. */
    CALL_STOPS_BEFORE_EXEC = 512,
    CALL_STOPS_AFTER_FORK = 32,
    CALL_STOPS_AFTER_TRIPWIRE = 2,
    GET_SYSCALL_INFO = 0x420e, /* PTRACE_GET_SYSCALL_INFO, which older headers lack */
    SYSCALL_INFO_ENTRY = 1,
    PROC_PATH_SIZE = 32,
};

static usp_stop_cause find_cause(usp_stops *stops, uint32_t tid, int status) {
    const usp_tracee *tracee = usp_tracees_find(stops->tracees, tid);
    siginfo_t info;
    if (!tracee || !usp_stop_signal(status) ||
        ptrace(PTRACE_GETSIGINFO, (pid_t)tid, NULL, &info) != 0)
        return USP_STOPPED_BY_OTHERS;
    if (usp_event_has_sent(tracee->trigger.descriptor, &info))
        return USP_STOPPED_BY_TRIGGER;
    bool is_wire = usp_tripwires_have_sent(&tracee->tripwires, &info) ||
                   usp_tripwires_have_sent(&tracee->call_wire, &info);
    return is_wire ? USP_STOPPED_BY_TRIPWIRE : USP_STOPPED_BY_OTHERS;
}

/* The end of our own child is reported until its parent has reaped it, and would hide the rest. */
bool usp_stops_peek(usp_stops *stops, usp_thread_stop *stop) {
    siginfo_t event = {0};
    int wanted = stops->has_own_child_ended ? WSTOPPED : WSTOPPED | WEXITED;
    if (waitid(P_ALL, 0, &event, wanted | WNOHANG | WNOWAIT | OUR_TRACEES) != 0 || !event.si_pid)
        return false;
    *stop = (usp_thread_stop){(uint32_t)event.si_pid, event.si_status, USP_STOPPED_BY_DEATH};
    if (event.si_code == CLD_TRAPPED)
        stop->cause = find_cause(stops, stop->tid, stop->status);
    return true;
}

/* Reaps a thread that has ended. Its real parent hears of the end only after its tracer has. */
static void bury(usp_stops *stops, uint32_t tid) {
    siginfo_t event;
    if (tid == stops->own_child)
        stops->has_own_child_ended = true;
    else
        waitid(P_PID, tid, &event, WEXITED | WNOHANG | OUR_TRACEES);
    usp_tracee *tracee = usp_tracees_find(stops->tracees, tid);
    if (tracee)
        usp_tracees_remove(stops->tracees, tracee);
}

/* The thread's events are silenced first, since their signals would reach the program. */
static void detach(usp_stops *stops, usp_tracee *tracee, int signal) {
    uint32_t tid = tracee->tid;
    usp_tracee_silence(tracee);
    ptrace(PTRACE_DETACH, (pid_t)tid, NULL, (void *)(intptr_t)signal);
    usp_tracees_remove(stops->tracees, tracee);
}

static bool is_group_stop(int status) {
    return usp_stop_event(status) == PTRACE_EVENT_STOP && status != USP_INTERRUPT_STOP;
}

/* Resumes a thread, or detaches it if it is leaving. Any stop uses up our PTRACE_INTERRUPT, but a
 * call that the interrupt has disturbed can be completed only at a stop on the way out of the
 * kernel. So a thread that has stopped elsewhere is interrupted again. */
static void go_on(usp_stops *stops, usp_tracee *tracee, int status, int signal) {
    pid_t tid = (pid_t)tracee->tid;
    tracee->awaited = USP_AWAITS_NOTHING;
    if (tracee->is_leaving && status != USP_CALL_STOP && !tracee->stuck_signal) {
        detach(stops, tracee, signal);
        return;
    }
    if (is_group_stop(status)) {
        ptrace(PTRACE_LISTEN, tid, NULL, NULL);
        return;
    }
    if (tracee->is_interrupted || tracee->is_leaving || tracee->stuck_signal)
        usp_tracee_interrupt(tracee);
    tracee->is_watched = tracee->call_stops > 0 || tracee->call_time || tracee->wait_deadline;
    ptrace(tracee->is_watched ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, (void *)(intptr_t)signal);
}

/* Keeps waitid from reporting the stop again. A signal in that stop would be lost if we were
 * killed, so this is only for stops that have none. */
static void consume_stop(uint32_t tid) {
    siginfo_t event;
    waitid(P_PID, tid, &event, WSTOPPED | WNOHANG | OUR_TRACEES);
}

static void hold(usp_stops *stops, usp_tracee *tracee, int status, usp_awaited awaited) {
    consume_stop(tracee->tid);
    tracee->awaited = awaited;
    tracee->held_stop = status;
    tracee->hold_deadline = usp_monotonic_ns() + LONGEST_HOLD_NS;
    stops->tracees->attention_time = 0;
}

/* The child of vfork borrows its parent's memory for a moment, and is not sampled. */
static void equip_child(usp_tracees *tracees, const usp_tracee *parent, usp_tracee *child,
                        int event) {
    bool is_thread =
        event == PTRACE_EVENT_CLONE && syscall(SYS_tgkill, parent->pid, child->tid, 0) == 0;
    const usp_tracee *first = usp_tracees_find(tracees, parent->pid);
    int signal = parent->trigger.signal;
    child->pid = is_thread ? parent->pid : child->tid;
    if (first && !is_thread)
        child->places = first->places;
    if (parent->is_leaving) {
        usp_tracee_dismiss(tracees, child);
        return;
    }
    if (event != PTRACE_EVENT_VFORK)
        usp_tracee_arm(tracees, child, signal);
    if (is_thread)
        return;
    if (!signal || !usp_tripwires_lay(&child->tripwires, &child->places, child->tid, signal))
        child->call_stops = CALL_STOPS_BEFORE_EXEC;
    else if (event != PTRACE_EVENT_VFORK)
        child->call_stops = CALL_STOPS_AFTER_FORK;
    if (event != PTRACE_EVENT_VFORK)
        usp_sleep_log_open(&child->sleeps, child->tid);
}

static bool take_birth(usp_stops *stops, usp_tracee *parent, int status) {
    usp_tracees *tracees = stops->tracees;
    unsigned long tid = 0;
    if (ptrace(PTRACE_GETEVENTMSG, (pid_t)parent->tid, NULL, &tid) != 0)
        return true; /* it has been killed */
    usp_tracee *child = usp_tracees_find(tracees, (uint32_t)tid);
    if (!child && !(child = usp_tracees_add(tracees, (usp_thread_key){0, (uint32_t)tid})))
        return false;
    equip_child(tracees, parent, child, usp_stop_event(status));
    if (child->pid != parent->pid) /* the signal of the child's end comes to this thread */
        usp_sleep_log_open(&parent->sleeps, parent->tid);
    if (child->awaited == USP_AWAITS_PARENT)
        go_on(stops, child, child->held_stop, 0);
    parent->awaited_child = (uint32_t)tid;
    if (usp_stop_event(status) == PTRACE_EVENT_VFORK)
        hold(stops, parent, status, USP_AWAITS_CHILD);
    else
        go_on(stops, parent, status, 0);
    return true;
}

/* Whether the new program has privileges, which a traced execve does not grant. A program that
 * /proc hides from us counts too: it has privileges, or cannot be read. */
static bool has_lost_privileges(uint32_t pid) {
    char path[PROC_PATH_SIZE];
    struct stat file;
    usp_format(path, sizeof path, "/proc/%u/exe", pid);
    if (geteuid() == 0)
        return false;
    if (stat(path, &file) != 0)
        return errno == EACCES;
    return ((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
           ((file.st_mode & S_ISGID) && file.st_gid != getegid()) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

/* Lets go of a process after an execve that we did not foresee. The thread has taken its process's
 * id, and all the others have ended. */
static void take_exec(usp_stops *stops, uint32_t pid) {
    usp_tracees *tracees = stops->tracees;
    for (size_t i = tracees->list.count; i-- > 0;)
        if (tracees->list.items[i]->pid == pid)
            usp_tracees_remove(tracees, tracees->list.items[i]);
    if (has_lost_privileges(pid))
        usp_account_warn(stops->account,
                         "process %u was traced when it started a set-uid or otherwise privileged "
                         "program, which therefore ran without its privileges; --frames native "
                         "traces nothing",
                         pid);
    consume_stop(pid); /* until then, the kernel does not know the thread by its new id */
    ptrace(PTRACE_DETACH, (pid_t)pid, NULL, NULL);
}

static bool is_at_start_of_call(uint32_t tid) {
    uint8_t operation = 0;
    ptrace((enum __ptrace_request)GET_SYSCALL_INFO, (pid_t)tid, (void *)sizeof operation,
           &operation);
    return operation == SYSCALL_INFO_ENTRY;
}

static void take_call_stop(usp_stops *stops, usp_tracee *tracee) {
    usp_tracees *tracees = stops->tracees;
    tracee->call_stops -= tracee->call_stops > 0;
    tracee->call_time = is_at_start_of_call(tracee->tid) ? usp_monotonic_ns() : 0;
    usp_timed_wait unused;
    tracee->has_stopped_after_call =
        !tracee->call_time && usp_timed_wait_recognise(tracee->tid, &unused);
    if (!tracee->has_stopped_after_call) {
        tracee->wait_deadline = tracee->is_restarting_wait ? tracee->wait_deadline : 0;
        tracee->is_restarting_wait = false;
    }
    if (tracee->wait_deadline)
        tracees->attention_time = 0;
    if (!tracee->call_time || !usp_make_way_for_call(tracees, tracee)) {
        go_on(stops, tracee, USP_CALL_STOP, 0);
        return;
    }
    usp_process *process = usp_processes_find(tracees->lookout->processes, tracee->pid);
    if (process)
        process->watch.seize_time =
            usp_max(process->watch.seize_time, usp_monotonic_ns() + EXEC_PATIENCE_NS);
    hold(stops, tracee, USP_CALL_STOP, USP_AWAITS_DEPARTURES);
    /* A first thread that has ended never stops to be let go. The deadline counts from the
     * dismissal, so that such a thread delays only one call. */
    tracee->hold_deadline = tracees->dismissal_time + LONGEST_HOLD_NS;
    tracees->leaving_count -= tracee->is_leaving;
    tracee->is_leaving = false;
}

/* A wait such as epoll_wait gets its whole timeout again when we restart it, so we end it ourselves
 * when its first timeout is up. */
static void keep_timeout(usp_stops *stops, usp_tracee *tracee) {
    usp_timed_wait wait;
    if (!usp_timed_wait_recognise(tracee->tid, &wait))
        return;
    uint64_t now = usp_monotonic_ns();
    if (!tracee->wait_deadline) {
        uint64_t slept =
            usp_sleep_log_last_sleep(&tracee->sleeps, 1U + tracee->has_stopped_after_call);
        tracee->wait_deadline = (slept ? slept + stops->clock_offset : now) + wait.timeout_ns;
    }
    tracee->is_restarting_wait = now < tracee->wait_deadline;
    if (!tracee->is_restarting_wait) {
        usp_write_stopped_call(tracee->tid, &wait.timed_out);
        tracee->wait_deadline = 0;
    }
    stops->tracees->attention_time = 0;
}

static void set_mask(uint32_t tid, uint64_t mask) {
    ptrace(PTRACE_SETSIGMASK, (pid_t)tid, (void *)sizeof mask, &mask);
}

/* Takes away a trigger's signal that is pending but blocked, by unblocking it. The thread stops for
 * the signal before it can leave the kernel, and gets its own mask back then. */
static bool unblock_stuck_signal(usp_stops *stops, usp_tracee *tracee) {
    uint64_t *mask = &tracee->own_mask;
    if (!usp_tracee_has_stuck_signal(stops->tracees, tracee, tracee->stuck_signal) ||
        ptrace(PTRACE_GETSIGMASK, (pid_t)tracee->tid, (void *)sizeof *mask, mask) != 0) {
        tracee->stuck_signal = 0;
        return false;
    }
    set_mask(tracee->tid, *mask & ~((uint64_t)1 << (tracee->stuck_signal - 1)));
    ptrace(PTRACE_CONT, (pid_t)tracee->tid, NULL, NULL);
    return true;
}

/* Returns whether this is the stop for the stuck signal. */
static bool restore_mask(usp_tracee *tracee, int status) {
    if (!tracee->own_mask)
        return false;
    set_mask(tracee->tid, tracee->own_mask);
    tracee->own_mask = 0;
    if (status != tracee->stuck_signal)
        return false;
    tracee->stuck_signal = 0;
    return true;
}

/* For a stop on the way out of the kernel: for a signal, for job control, or at our request. */
static void take_signal_stop(usp_stops *stops, usp_tracee *tracee, const usp_thread_stop *stop) {
    bool is_ours = stop->cause != USP_STOPPED_BY_OTHERS;
    bool was_stuck = restore_mask(tracee, stop->status);
    int signal = is_ours ? 0 : usp_stop_signal(stop->status);
    if (stop->status == USP_INTERRUPT_STOP && tracee->stuck_signal &&
        !tracee->release.is_finishing_transfer && unblock_stuck_signal(stops, tracee))
        return;
    if (is_ours)
        usp_tripwires_remove(&tracee->call_wire);
    if (stop->cause == USP_STOPPED_BY_TRIPWIRE)
        tracee->call_stops += CALL_STOPS_AFTER_TRIPWIRE;
    if (signal && signal == tracee->trigger.signal)
        usp_tracee_rearm(stops->tracees, tracee);
    usp_make_way_for_signal(stops->tracees, tracee, signal);
    tracee->is_interrupted = false;

    bool is_our_doing = is_ours || was_stuck || usp_stop_is_our_doing(tracee->tid, stop->status);
    if (is_our_doing)
        keep_timeout(stops, tracee);
    else
        tracee->wait_deadline = 0;
    tracee->has_stopped_after_call = false;
    if (usp_release_mend(&tracee->release, tracee->tid,
                         is_our_doing ? USP_INTERRUPT_STOP : stop->status))
        go_on(stops, tracee, stop->status, is_our_doing && !was_stuck ? 0 : signal);
}

bool usp_stops_take(usp_stops *stops, const usp_thread_stop *stop) {
    int event = usp_stop_event(stop->status);
    usp_tracee *tracee = usp_tracees_find(stops->tracees, stop->tid);
    if (stop->cause == USP_STOPPED_BY_DEATH) {
        bury(stops, stop->tid);
    } else if (event == PTRACE_EVENT_EXEC) {
        take_exec(stops, stop->tid);
    } else if (!tracee) {
        tracee = usp_tracees_add(stops->tracees, (usp_thread_key){0, stop->tid});
        if (!tracee)
            return false;
        hold(stops, tracee, stop->status, USP_AWAITS_PARENT);
    } else if (event != 0 && event != PTRACE_EVENT_STOP) {
        return take_birth(stops, tracee, stop->status);
    } else if (stop->status != USP_CALL_STOP) {
        take_signal_stop(stops, tracee, stop);
    } else if (!tracee->release.is_finishing_transfer) {
        take_call_stop(stops, tracee);
    } else if (usp_release_mend(&tracee->release, tracee->tid, stop->status)) {
        go_on(stops, tracee, stop->status, 0);
    }
    return true;
}

static bool is_hold_over(usp_tracees *tracees, const usp_tracee *tracee) {
    if (tracee->awaited == USP_AWAITS_CHILD)
        return tracee->is_leaving || !usp_tracees_find(tracees, tracee->awaited_child);
    return tracee->awaited == USP_AWAITS_DEPARTURES && tracees->leaving_count == 0;
}

static void attend_to(usp_stops *stops, usp_tracee *tracee, uint64_t now) {
    usp_tracees *tracees = stops->tracees;
    if (tracee->awaited == USP_AWAITS_NOTHING) {
        if (tracee->wait_deadline > now)
            tracees->attention_time = usp_min(tracees->attention_time, tracee->wait_deadline);
        else if (tracee->wait_deadline && !tracee->is_interrupted)
            usp_tracee_interrupt(tracee);
    } else if (now < tracee->hold_deadline && !is_hold_over(tracees, tracee)) {
        tracees->attention_time = usp_min(tracees->attention_time, tracee->hold_deadline);
    } else if (tracee->awaited == USP_AWAITS_CHILD) {
        go_on(stops, tracee, tracee->held_stop, 0);
    } else {
        detach(stops, tracee, 0);
    }
}

/* A thread can go unreported, as when another of its process starts a program. */
static void sweep(usp_tracees *tracees) {
    for (size_t i = tracees->list.count; i-- > 0;) {
        siginfo_t event;
        usp_tracee *tracee = tracees->list.items[i];
        if (waitid(P_PID, tracee->tid, &event, WEXITED | WNOHANG | WNOWAIT | OUR_TRACEES) != 0)
            usp_tracees_remove(tracees, tracee);
    }
}

void usp_stops_attend(usp_stops *stops) {
    usp_tracees *tracees = stops->tracees;
    uint64_t now = usp_monotonic_ns();
    if (now >= stops->sweep_time) {
        stops->sweep_time = now + SWEEP_PERIOD_NS;
        sweep(tracees);
    }
    while (now >= tracees->attention_time) {
        tracees->attention_time = UINT64_MAX;
        for (size_t i = tracees->list.count; i-- > 0;)
            attend_to(stops, tracees->list.items[i], now);
    }
}
