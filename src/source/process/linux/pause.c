/* A thread that has not stopped cannot be detached, and would stop for good when it woke. But the
 * kernel releases all that a thread traced when that thread ends, so a short-lived thread of ours
 * does the tracing. Stops are looked at and never consumed: a signal then survives even our being
 * killed. */
#include "source/process/linux/pause.h"

#include "base/map.h"
#include "os/thread.h"
#include "source/process/live.h"
#include "source/process/proc_text.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>

enum {
    /* Threads that are not stopped yet may start others. */
    MAX_LISTINGS = 8,
    POLL_NS = 20 * 1000,
    /* How long the others are kept waiting for a thread that is in the kernel, or short of CPU. */
    BLOCKED_PATIENCE_NS = 20 * 1000 * 1000,
    RUNNABLE_PATIENCE_NS = 2000 * 1000 * 1000,
    /* A thread that waits within a transfer for this long is taken to stay there. */
    LONG_WAIT_NS = 20 * 1000 * 1000,
    TRANSFER_PATIENCE_NS = 2000 * 1000 * 1000,
};

typedef struct pauser {
    const usp_allocator *allocator;
    uint32_t pid;
    usp_cpu cpu;
    usp_paused_fn *while_paused;
    void *context;
    usp_error *err;

    usp_status status;
    USP_VECTOR(usp_held_thread) threads;
    usp_thread_ids listed;
    usp_map seen;  /* by id */
    usp_map waits; /* the schedule stamps of threads that wait within transfers, by id */
    usp_buffer text;
    size_t held_count;
    int refusal; /* errno */
} pauser;

/* Empty if the file cannot be read. Lasts until the next call. */
static usp_bytes read_file(pauser *p, uint32_t id, const char *file) {
    return usp_live_thread_text(p->allocator, id, file, &p->text);
}

/* The letter that ps shows, or 0 if the thread is gone. */
static char state_of(pauser *p, uint32_t id) {
    usp_bytes state = usp_stat_field(read_file(p, id, "stat"), USP_STAT_STATE);
    return (char)(state.size ? state.data[0] : 0);
}

static void sleep_for(long duration_ns) {
    nanosleep(&(struct timespec){.tv_nsec = duration_ns}, NULL);
}

/* Notes the threads that wait within transfers, so that they can be left unstopped. If a stop cut
 * such a transfer short, we would have to stay until it was finished. */
static usp_status note_waits_within_transfers(pauser *p) {
    USP_TRY(usp_live_list_threads(p->allocator, p->pid, &p->listed, p->err));
    for (size_t i = 0; i < p->listed.count; i++) {
        uint32_t id = p->listed.items[i];
        if (!usp_waits_within_transfer(id, p->cpu, read_file(p, id, "syscall")))
            continue;
        usp_map_value *stamp = usp_map_insert(&p->waits, id);
        if (!stamp)
            return usp_fail_memory(p->err);
        stamp->number = usp_schedule_stamp(read_file(p, id, "schedstat"));
    }
    if (p->waits.count > 0)
        sleep_for(LONG_WAIT_NS);
    return USP_OK;
}

static bool still_waits_within_transfer(pauser *p, uint32_t id) {
    const usp_map_value *stamp = usp_map_find(&p->waits, id);
    return stamp && stamp->number == usp_schedule_stamp(read_file(p, id, "schedstat")) &&
           usp_waits_within_transfer(id, p->cpu, read_file(p, id, "syscall"));
}

static bool has_ended(char state) {
    return state == 0 || state == 'Z' || state == 'X';
}

static usp_hold seize(pauser *p, uint32_t id, usp_release *release) {
    if (p->cpu == USP_CPU_AARCH64) /* the only CPU whose calls cannot be read after the stop */
        usp_parse_waiting_call(read_file(p, id, "syscall"), p->cpu, &release->seen_waiting);
    bool stays = still_waits_within_transfer(p, id);
    if (stays || usp_seize_and_stop(id)) {
        p->held_count++;
        return stays ? USP_HOLD_BLOCKED : USP_HOLD_AWAITED;
    }
    int refusal = errno;
    if (refusal == ESRCH || has_ended(state_of(p, id)))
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
        if (is_seen->number)
            continue;
        is_seen->number = true;
        usp_held_thread *thread = &p->threads.items[p->threads.count++];
        *thread = (usp_held_thread){.id = id};
        thread->hold = seize(p, id, &thread->release);
    }
    return USP_OK;
}

static void check_for_stop(usp_held_thread *thread) {
    siginfo_t event = {0};
    int failure =
        waitid(P_PID, thread->id, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);
    if (failure || (event.si_pid != 0 && event.si_code != CLD_TRAPPED)) {
        thread->hold = USP_HOLD_GONE;
    } else if (event.si_pid != 0) {
        thread->hold = USP_HOLD_STOPPED;
        thread->stop = event.si_status;
    }
}

static void poll_thread(pauser *p, usp_held_thread *thread, uint64_t waited_ns) {
    check_for_stop(thread);
    if (thread->hold == USP_HOLD_AWAITED && waited_ns > BLOCKED_PATIENCE_NS) {
        char state = state_of(p, thread->id);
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
                sleep_for(POLL_NS);
            poll_thread(p, thread, usp_monotonic_ns() - started);
        }
    }
}

static usp_status stop_all(pauser *p) {
    USP_TRY(note_waits_within_transfers(p));
    for (size_t listing = 0; listing < MAX_LISTINGS; listing++) {
        size_t known_count = p->threads.count;
        USP_TRY(seize_new_threads(p));
        if (p->threads.count == known_count)
            break;
        await_stops(p);
    }
    if (p->held_count > 0)
        return USP_OK;
    if (!p->refusal)
        return usp_fail(p->err, USP_E_MISSING, "has ended");
    return usp_fail_system(p->err, p->refusal,
                           "cannot be traced; detach any debugger from it, or run as root");
}

/* Returns whether the thread is still finishing a transfer. */
static bool release_thread(usp_held_thread *thread, bool is_late) {
    usp_release *release = &thread->release;
    if (release->is_finishing_transfer)
        check_for_stop(thread);
    if (thread->hold == USP_HOLD_STOPPED) {
        usp_release_thread(release, thread->id, thread->stop);
        thread->hold = USP_HOLD_AWAITED;
    }
    bool is_finishing = thread->hold == USP_HOLD_AWAITED && release->is_finishing_transfer;
    if (is_finishing && is_late && !release->is_hurried)
        usp_release_hurry(release, thread->id);
    return is_finishing;
}

/* All threads go on at once, since one may be at the other end of another's transfer. */
static void release_all(pauser *p) {
    uint64_t started = usp_monotonic_ns();
    for (;;) {
        uint64_t waited_ns = usp_monotonic_ns() - started;
        bool is_any_finishing = false;
        for (size_t i = 0; i < p->threads.count; i++)
            is_any_finishing |=
                release_thread(&p->threads.items[i], waited_ns > TRANSFER_PATIENCE_NS);
        if (!is_any_finishing || waited_ns > 2 * (uint64_t)TRANSFER_PATIENCE_NS)
            return;
        sleep_for(POLL_NS);
    }
}

static void *trace(void *argument) {
    pauser *p = argument;
    p->status = stop_all(p);
    if (p->status == USP_OK)
        p->while_paused(p->context, p->threads.items, p->threads.count);
    release_all(p);
    return NULL;
}

usp_status usp_process_pause(const usp_allocator *allocator, uint32_t pid, usp_cpu cpu,
                             usp_paused_fn *while_paused, void *context, usp_error *err) {
    pauser p = {allocator,
                pid,
                cpu,
                while_paused,
                context,
                err,
                .seen.allocator = allocator,
                .waits.allocator = allocator};
    pthread_t tracer;
    int failure = pthread_create(&tracer, NULL, trace, &p);
    if (failure)
        return usp_fail_system(err, failure, "a thread to trace it cannot be started");
    pthread_join(tracer, NULL);
    usp_vector_deinit(allocator, &p.threads);
    usp_vector_deinit(allocator, &p.listed);
    usp_vector_deinit(allocator, &p.text);
    usp_map_deinit(&p.seen);
    usp_map_deinit(&p.waits);
    return p.status;
}
