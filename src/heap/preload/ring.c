#include "heap/preload/ring.h"

#include "source/alloc/linux/meeting.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HEARTBEAT_PERIOD_MS = 100,
    SPINS = 200,
    YIELDS = 20,
    LOCK_PATIENCE_MS = 10000,
};

static void pause_briefly(void) {
    _Atomic uint32_t never_woken = 0;
    usp_futex_wait(&never_woken, 0, 1);
}

static void give_up(usp_watched_process *process) {
    process->stage = USP_PROCESS_LEFT_ALONE;
    usp_program.lobby->has_failures = true;
}

static bool try_lock(usp_watched_process *process) {
    return !atomic_load_explicit(&process->is_locked, memory_order_relaxed) &&
           !atomic_exchange_explicit(&process->is_locked, true, memory_order_acquire);
}

/* A signal handler may suspend the lock's holder or jump out of it. If the holder shows no sign of
 * life for long, the recording ends, so that the program can go on. */
bool usp_ring_lock_slowly(usp_watched_process *process) {
    for (unsigned i = 0; i < SPINS + YIELDS; i++) {
        if (try_lock(process))
            return true;
        if (i >= SPINS)
            sched_yield();
    }
    uint32_t seen_count = process->wait_count;
    for (unsigned waited_ms = 0; process->stage != USP_PROCESS_LEFT_ALONE; pause_briefly()) {
        if (try_lock(process))
            return true;
        uint32_t wait_count = process->wait_count;
        waited_ms = wait_count == seen_count ? waited_ms + 1 : 0;
        seen_count = wait_count;
        if (waited_ms > LOCK_PATIENCE_MS)
            give_up(process);
    }
    return false;
}

void usp_ring_bell(void) {
    usp_program.lobby->bell++;
    usp_futex_wake(&usp_program.lobby->bell);
}

static bool is_unspool_alive(void) {
    return usp_segment_count_users(usp_program.lobby->heartbeat, USP_HEARTBEAT_SIZE) > 0;
}

static bool is_lobby_open(void) {
    return !usp_program.lobby->is_closed && is_unspool_alive();
}

/* Only a process that is joining counts its ring's users. Later it may have become another user,
 * who may still ask about the heartbeat, but not about the ring. */
static bool is_anyone_reading(const usp_watched_process *process) {
    if (process->ring->is_closed)
        return false;
    if (!process->arrival)
        return is_unspool_alive();
    if (*process->arrival == (uint32_t)process->ring_id + 1)
        return is_lobby_open();
    return usp_segment_count_users(process->ring_id, sizeof *process->ring) > 1;
}

/* Waits until at most `most_unread` words are unread. */
bool usp_ring_await_reading(usp_watched_process *process, uint32_t most_unread) {
    usp_alloc_ring *ring = process->ring;
    ring->has_waiter = true;
    for (bool is_first = true; process->stage != USP_PROCESS_LEFT_ALONE; is_first = false) {
        process->wait_count++;
        process->read_count = ring->read_count;
        if (process->written_count - process->read_count <= most_unread)
            break;
        if (is_first)
            usp_ring_bell();
        if (is_first || is_anyone_reading(process))
            usp_futex_wait(&ring->read_count, process->read_count, HEARTBEAT_PERIOD_MS);
        else if (ring->is_closed)
            process->stage = USP_PROCESS_LEFT_ALONE;
        else
            give_up(process);
    }
    ring->has_waiter = false;
    return process->stage != USP_PROCESS_LEFT_ALONE;
}

const usp_answer *usp_ring_await_answer(usp_watched_process *process) {
    if (!usp_ring_await_reading(process, 0))
        return NULL;
    process->has_language = process->ring->answer.has_language;
    return &process->ring->answer;
}

static void write_new_code(usp_watched_process *process) {
    const uint64_t words[] = {(uintptr_t)write_new_code, getauxval(AT_ENTRY)};
    usp_ring_write(process, (usp_record_header){USP_RECORD_NEW_CODE, .word_count = 2}, words);
}

void usp_ring_announce_code(usp_watched_process *process) {
    write_new_code(process);
    usp_ring_await_answer(process);
}

static bool enter_lobby(usp_watched_process *process) {
    for (; is_lobby_open(); pause_briefly()) {
        for (size_t i = 0; i < USP_LOBBY_ARRIVALS; i++) {
            uint32_t empty = 0;
            process->arrival = &usp_program.lobby->arrivals[i];
            if (atomic_compare_exchange_strong(process->arrival, &empty,
                                               (uint32_t)process->ring_id + 1))
                return true;
        }
    }
    return false;
}

static void open_ring(usp_watched_process *process) {
    process->pid = (uint32_t)getpid();
    process->ring = usp_segment_create(sizeof *process->ring, S_IRUSR | S_IWUSR,
                                       usp_program.lobby->token, &process->ring_id);
    if (!process->ring) {
        give_up(process);
        return;
    }
    /* unspool knows that the program has ended when it is the ring's only user. */
    madvise(process->ring, sizeof *process->ring, MADV_DONTFORK);
    process->ring->token = usp_program.lobby->token;
    write_new_code(process);
    if (enter_lobby(process) && usp_ring_await_answer(process))
        process->stage = USP_PROCESS_RECORDED;
    else
        give_up(process);
    process->arrival = NULL;
}

/* The child of a vfork has its parent's memory. A ring that it opened there would go by the child's
 * pid, and be closed for the parent too when the child starts a program. */
static bool is_child_of_vfork(const usp_watched_process *process) {
    return process->pid && process->pid != (uint32_t)getpid();
}

bool usp_ring_join_slowly(usp_watched_process *process) {
    if (usp_program.lobby->is_closed)
        process->stage = USP_PROCESS_LEFT_ALONE;
    if (process->stage == USP_PROCESS_NEW && usp_ring_lock(process)) {
        if (process->stage == USP_PROCESS_NEW && !is_child_of_vfork(process))
            open_ring(process);
        usp_ring_unlock(process);
    }
    if (process->stage != USP_PROCESS_RECORDED)
        return false;
    if (usp_thread.pid != process->pid) {
        usp_thread.pid = process->pid;
        usp_thread.tid = (uint32_t)syscall(SYS_gettid);
        usp_thread.sample_count = 0;
    }
    return true;
}
