/* A thread that has not stopped cannot be detached, and would stop for good when it woke. But the
 * kernel releases all that a thread traced when that thread ends, so a short-lived one does the
 * tracing. Stops are looked at and never consumed: a signal then survives even our being killed. */
#include "source/process/linux/pause.h"

#include "base/map.h"
#include "base/text.h"
#include "os/thread.h"
#include "source/process/live.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

enum {
    /* Threads that are not stopped yet may start others. */
    MAX_LISTINGS = 8,
    POLL_NS = 20 * 1000,
    /* How long the others are kept waiting for a thread that is in the kernel, or short of CPU. */
    BLOCKED_PATIENCE_NS = 20 * 1000 * 1000,
    RUNNABLE_PATIENCE_NS = 2000 * 1000 * 1000,
    EVENT_SHIFT = 8, /* in the status of a stop that is not for a signal */
};

typedef struct pauser {
    const usp_allocator *allocator;
    uint32_t pid;
    usp_paused_fn *while_paused;
    void *context;
    usp_error *err;

    usp_status status;
    USP_VECTOR(usp_held_thread) threads;
    usp_thread_ids listed;
    usp_map seen; /* by id */
    size_t seized_count;
    int refusal; /* errno */
} pauser;

/* The letter that ps shows, or 0 if the thread is gone. */
static char state_of(const usp_allocator *allocator, uint32_t id) {
    char name[USP_PATH_SIZE];
    usp_format(name, sizeof name, "task/%u/stat", id);
    usp_buffer line = {0};
    char state = 0;
    if (usp_live_read_file(allocator, id, name, &line, NULL) == USP_OK && line.count) {
        /* It follows the name, which may itself hold anything. */
        const uint8_t *bracket = memrchr(line.items, ')', line.count);
        if (bracket && line.items + line.count - bracket > 2)
            state = (char)bracket[2];
    }
    usp_vector_deinit(allocator, &line);
    return state;
}

static bool has_ended(char state) {
    return state == 0 || state == 'Z' || state == 'X';
}

static usp_hold seize(pauser *p, uint32_t id) {
    if (ptrace(PTRACE_SEIZE, (pid_t)id, NULL, NULL) == 0) {
        ptrace(PTRACE_INTERRUPT, (pid_t)id, NULL, NULL);
        p->seized_count++;
        return USP_HOLD_AWAITED;
    }
    int refusal = errno;
    if (refusal == ESRCH || has_ended(state_of(p->allocator, id)))
        return USP_HOLD_GONE;
    p->refusal = refusal;
    return USP_HOLD_REFUSED;
}

static usp_status seize_new_threads(pauser *p) {
    USP_TRY(usp_live_list_threads(p->allocator, p->pid, &p->listed, p->err));
    if (!usp_vector_reserve(p->allocator, &p->threads, p->threads.count + p->listed.count))
        return usp_fail_memory(p->err);
    for (size_t i = 0; i < p->listed.count; i++) {
        uint32_t id = p->listed.items[i];
        usp_map_value *is_seen = usp_map_insert(&p->seen, id);
        if (!is_seen)
            return usp_fail_memory(p->err);
        if (!is_seen->number)
            p->threads.items[p->threads.count++] = (usp_held_thread){id, seize(p, id), 0};
        is_seen->number = true;
    }
    return USP_OK;
}

static void poll_thread(const pauser *p, usp_held_thread *thread, uint64_t waited_ns) {
    siginfo_t event = {0};
    int failure =
        waitid(P_PID, thread->id, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);
    if (failure || (event.si_pid != 0 && event.si_code != CLD_TRAPPED)) {
        thread->hold = USP_HOLD_GONE;
    } else if (event.si_pid != 0) {
        thread->hold = USP_HOLD_STOPPED;
        thread->signal = event.si_status >> EVENT_SHIFT ? 0 : event.si_status;
    } else if (waited_ns > BLOCKED_PATIENCE_NS) {
        char state = state_of(p->allocator, thread->id);
        if (has_ended(state))
            thread->hold = USP_HOLD_GONE;
        else if (state == 'D')
            thread->hold = USP_HOLD_BLOCKED;
        else if (waited_ns > RUNNABLE_PATIENCE_NS)
            thread->hold = USP_HOLD_REFUSED;
    }
}

static void await_stops(pauser *p) {
    uint64_t started = usp_monotonic_ns();
    for (size_t i = 0; i < p->threads.count; i++) {
        usp_held_thread *thread = &p->threads.items[i];
        for (bool is_first = true; thread->hold == USP_HOLD_AWAITED; is_first = false) {
            if (!is_first)
                nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
            poll_thread(p, thread, usp_monotonic_ns() - started);
        }
    }
}

static usp_status stop_all(pauser *p) {
    for (size_t listing = 0; listing < MAX_LISTINGS; listing++) {
        size_t known_count = p->threads.count;
        USP_TRY(seize_new_threads(p));
        if (p->threads.count == known_count)
            break;
        await_stops(p);
    }
    if (p->seized_count > 0)
        return USP_OK;
    if (!p->refusal)
        return usp_fail(p->err, USP_E_MISSING, "has ended");
    return usp_fail_system(p->err, p->refusal,
                           "cannot be traced; detach any debugger from it, or run as root");
}

static void *trace(void *argument) {
    pauser *p = argument;
    p->status = stop_all(p);
    if (p->status == USP_OK)
        p->while_paused(p->context, p->threads.items, p->threads.count);
    for (size_t i = 0; i < p->threads.count; i++) {
        const usp_held_thread *thread = &p->threads.items[i];
        if (thread->hold == USP_HOLD_STOPPED)
            ptrace(PTRACE_DETACH, (pid_t)thread->id, NULL, (void *)(intptr_t)thread->signal);
    }
    return NULL;
}

usp_status usp_process_pause(const usp_allocator *allocator, uint32_t pid,
                             usp_paused_fn *while_paused, void *context, usp_error *err) {
    pauser p = {allocator, pid, while_paused, context, err, .seen.allocator = allocator};
    pthread_t tracer;
    int failure = pthread_create(&tracer, NULL, trace, &p);
    if (failure)
        return usp_fail_system(err, failure, "a thread to trace it cannot be started");
    pthread_join(tracer, NULL);
    usp_vector_deinit(allocator, &p.threads);
    usp_vector_deinit(allocator, &p.listed);
    usp_map_deinit(&p.seen);
    return p.status;
}
