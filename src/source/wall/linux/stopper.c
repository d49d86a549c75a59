#include "source/wall/linux/stopper.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    REAPER_PERIOD_NS = 20 * 1000 * 1000,
    PROC_PATH_SIZE = 32,
};

/* False if the thread is not ours to wait for. */
static bool peek(uint32_t tid, siginfo_t *event) {
    *event = (siginfo_t){0};
    return waitid(P_PID, tid, event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool is_death(const siginfo_t *event) {
    return event->si_pid != 0 && event->si_code != CLD_TRAPPED && event->si_code != CLD_STOPPED;
}

/* A thread's real parent hears of its end only after its tracer has reaped it. */
static void reap(const usp_stopper *stopper, uint32_t tid) {
    siginfo_t event;
    if (tid != stopper->own_child)
        waitid(P_PID, tid, &event, WEXITED | WNOHANG | __WALL);
}

static void *reap_held_threads(void *argument) {
    const usp_stopper *stopper = argument;
    while (!atomic_load(&stopper->is_ending)) {
        nanosleep(&(struct timespec){.tv_nsec = REAPER_PERIOD_NS}, NULL);
        for (size_t i = 0; i < USP_MAX_HELD_THREADS; i++) {
            uint32_t tid = atomic_load(&stopper->held[i]);
            siginfo_t event;
            if (tid && peek(tid, &event) && is_death(&event))
                reap(stopper, tid);
        }
    }
    return NULL;
}

/* 0 or errno. Neither test touches the process; the file takes the same rights as tracing. */
static int refusal_to_trace(uint32_t pid) {
    if (ptrace(PTRACE_INTERRUPT, (pid_t)pid, NULL, NULL) != 0 && errno != ESRCH)
        return errno;
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/syscall", pid);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    char byte = 0;
    int refusal = read(descriptor, &byte, 1) < 0 ? errno : 0;
    close(descriptor);
    return refusal;
}

usp_status usp_check_right_to_trace(uint32_t pid, usp_error *err) {
    int refusal = refusal_to_trace(pid);
    if (refusal == ENOENT || refusal == ESRCH)
        return usp_fail(err, USP_E_MISSING, "no such process");
    if (refusal)
        return usp_fail_system(err, refusal,
                               "cannot be traced; that needs the process to be yours, "
                               "kernel.yama.ptrace_scope to allow it, and in a container the "
                               "ptrace call allowed");
    return USP_OK;
}

usp_status usp_stopper_init(usp_stopper *stopper, uint32_t own_child, usp_error *err) {
    stopper->own_child = own_child;

    /* The reaper inherits the mask, and so takes none of the signals that the caller waits for. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&stopper->reaper, NULL, reap_held_threads, stopper);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    stopper->has_reaper = failure == 0;
    return failure ? usp_fail_system(err, failure, "a thread to trace it cannot be started")
                   : USP_OK;
}

void usp_stopper_deinit(usp_stopper *stopper) {
    atomic_store(&stopper->is_ending, true);
    if (stopper->has_reaper)
        pthread_join(stopper->reaper, NULL);
}

static void replace_held(usp_stopper *stopper, uint32_t old_tid, uint32_t tid) {
    for (size_t i = 0; i < USP_MAX_HELD_THREADS; i++) {
        if (atomic_load(&stopper->held[i]) == old_tid) {
            atomic_store(&stopper->held[i], tid);
            stopper->count = tid ? stopper->count + 1 : stopper->count - 1;
            return;
        }
    }
}

bool usp_stopper_hold(usp_stopper *stopper, uint32_t tid) {
    if (stopper->count == USP_MAX_HELD_THREADS || !usp_seize_and_stop(tid))
        return false;
    replace_held(stopper, 0, tid);
    return true;
}

bool usp_stopper_reclaim(usp_stopper *stopper, uint32_t tid) {
    if (ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL) != 0)
        return false;
    replace_held(stopper, 0, tid);
    return true;
}

usp_stop usp_stopper_check(usp_stopper *stopper, uint32_t tid, int *stop) {
    siginfo_t event;
    bool is_ours = peek(tid, &event);
    if (is_ours && event.si_pid != 0 && event.si_code == CLD_TRAPPED) {
        *stop = event.si_status;
        return USP_STOP_REACHED;
    }
    /* Our own child can be waited for even when an exec has put another thread in its place. */
    if (is_ours && !is_death(&event) &&
        (tid != stopper->own_child || ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL) == 0))
        return USP_STOP_AWAITED;
    if (is_death(&event))
        reap(stopper, tid);
    replace_held(stopper, tid, 0);
    return USP_STOP_GONE;
}

bool usp_stopper_release(usp_stopper *stopper, uint32_t tid, int stop, usp_release *release) {
    if (!usp_release_thread(release, tid, stop))
        return false;
    replace_held(stopper, tid, 0);
    return true;
}
