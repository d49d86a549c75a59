#include "source/process/linux/tracing_thread.h"

#include "os/thread.h"
#include "source/process/live.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    REAPER_PERIOD_NS = 100 * 1000 * 1000,
    PAUSE_NS = 100 * 1000,
    MOST_PAUSES = 10000,
};

static void *serve(void *argument) {
    usp_tracing_thread *thread = argument;
    thread->tid = (uint32_t)syscall(SYS_gettid);
    for (;;) {
        if (sem_wait(&thread->has_work) != 0)
            continue;
        if (thread->work)
            thread->work(thread->argument);
        if (thread->is_last_work)
            return NULL;
        sem_post(&thread->is_done);
    }
}

static void release_resources(usp_tracing_thread *thread) {
    close(thread->changes);
    sem_destroy(&thread->has_work);
    sem_destroy(&thread->is_done);
    pthread_sigmask(SIG_SETMASK, &thread->callers_mask, NULL);
}

bool usp_tracing_thread_start(usp_tracing_thread *thread) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    thread->changes = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (thread->changes < 0)
        return false;
    sem_init(&thread->has_work, 0, 0);
    sem_init(&thread->is_done, 0, 0);

    /* The thread inherits this mask, and so takes only the signals that its own faults raise. */
    sigfillset(&signals);
    sigdelset(&signals, SIGBUS);
    sigdelset(&signals, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &signals, &thread->callers_mask);
    thread->is_running = pthread_create(&thread->handle, NULL, serve, thread) == 0;
    signals = thread->callers_mask;
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTSTP);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    if (!thread->is_running)
        release_resources(thread);
    return thread->is_running;
}

/* A thread can be joined a moment before the kernel has released its tracees. Its id disappears
 * only after that, so we wait for the id to go. */
static void await_release(const usp_tracing_thread *thread) {
    for (int i = 0; i < MOST_PAUSES && syscall(SYS_tgkill, getpid(), thread->tid, 0) == 0; i++)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

void usp_tracing_thread_end(usp_tracing_thread *thread, void (*last_work)(void *argument),
                            void *argument) {
    if (!thread->is_running)
        return;
    thread->work = last_work;
    thread->argument = argument;
    thread->is_last_work = true;
    sem_post(&thread->has_work);
    pthread_join(thread->handle, NULL);
    await_release(thread);
    thread->is_running = thread->is_last_work = false;
    release_resources(thread);
}

/* A thread that execs waits for its dead siblings to be reaped, while holding a lock that seizing
 * takes. So the caller reaps them, should the tracing thread be stuck there. */
static void reap_threads_of(uint32_t pid) {
    usp_thread_ids threads = {0};
    usp_live_list_threads(NULL, pid, &threads, NULL);
    for (size_t i = 0; i < threads.count; i++) {
        siginfo_t event = {0};
        uint32_t tid = threads.items[i];
        if (tid != pid && waitid(P_PID, tid, &event, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
            event.si_pid != 0 && event.si_code != CLD_TRAPPED)
            waitid(P_PID, tid, &event, WEXITED | WNOHANG | __WALL);
    }
    usp_vector_deinit(NULL, &threads);
}

void usp_tracing_thread_run(usp_tracing_thread *thread, void (*work)(void *argument),
                            void *argument) {
    thread->work = work;
    thread->argument = argument;
    atomic_store(&thread->is_wanted_back, false);
    sem_post(&thread->has_work);
    for (;;) {
        uint64_t time = usp_calendar_ns() + REAPER_PERIOD_NS;
        struct timespec deadline = {(time_t)(time / USP_NS_PER_SECOND),
                                    (long)(time % USP_NS_PER_SECOND)};
        if (sem_timedwait(&thread->is_done, &deadline) == 0)
            return;
        atomic_store(&thread->is_wanted_back, true);
        uint32_t pid = atomic_load(&thread->seized_pid);
        if (pid)
            reap_threads_of(pid);
    }
}

bool usp_tracing_thread_delays_suspension(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGTSTP) == 1;
}

bool usp_tracing_thread_seize(usp_tracing_thread *thread, uint32_t pid, uint32_t tid,
                              unsigned options) {
    atomic_store(&thread->seized_pid, pid);
    bool is_seized = ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, (void *)(uintptr_t)options) == 0;
    atomic_store(&thread->seized_pid, 0);
    return is_seized;
}

void usp_tracing_thread_clear_changes(const usp_tracing_thread *thread) {
    struct signalfd_siginfo change;
    while (read(thread->changes, &change, sizeof change) < 0 && errno == EINTR)
        continue;
}
