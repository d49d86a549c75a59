/* Writes this process's records for unspool. A process that finds unspool gone is left alone from
 * then on, and these functions then do nothing. They may change errno. */
#ifndef USP_HEAP_PRELOAD_RING_H
#define USP_HEAP_PRELOAD_RING_H

#include "heap/preload/state.h"
#include "self/cpu.h"

enum { USP_BELL_PERIOD_WORDS = USP_RING_WORDS / 4 };

/* glibc's own flag, which musl lacks. */
extern const char usp_is_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

/* The rare parts of the functions below. */
bool usp_ring_join_slowly(usp_watched_process *process);
bool usp_ring_lock_slowly(usp_watched_process *process);
bool usp_ring_await_reading(usp_watched_process *process, uint32_t most_unread);
void usp_ring_bell(void);

/* Whether the process is recorded. A new process gets its ring here, and waits until unspool has
 * seen it. Call it without the lock. */
static inline bool usp_ring_join(usp_watched_process *process) {
    return (process->stage == USP_PROCESS_RECORDED && usp_thread.pid == process->pid) ||
           usp_ring_join_slowly(process);
}

/* False, and without the lock, if the process is not recorded. */
static inline bool usp_ring_lock(usp_watched_process *process) {
    if (process->stage == USP_PROCESS_LEFT_ALONE)
        return false;
    return (&usp_is_single_threaded && usp_is_single_threaded) ||
           !atomic_exchange_explicit(&process->is_locked, true, memory_order_acquire) ||
           usp_ring_lock_slowly(process);
}

static inline void usp_ring_unlock(usp_watched_process *process) {
    atomic_store_explicit(&process->is_locked, false, memory_order_release);
}

/* The functions from here on need the lock. */

static inline void usp_ring_put(usp_alloc_ring *ring, uint32_t position, const void *word) {
    __builtin_memcpy(&ring->words[position % USP_RING_WORDS], word, sizeof(uint64_t));
}

/* `words` holds as many as the header says. The header's tid is filled in. */
static USP_ALWAYS_INLINE void usp_ring_write(usp_watched_process *process, usp_record_header header,
                                             const void *words) {
    uint32_t start = process->written_count;
    uint32_t size = 1 + (uint32_t)header.word_count;
    if (start - process->read_count > USP_RING_WORDS - size &&
        !usp_ring_await_reading(process, USP_RING_WORDS - size))
        return;
    usp_alloc_ring *ring = process->ring;
    header.tid = usp_thread.tid;
    usp_ring_put(ring, start, &header);
    for (uint32_t i = 1; i < size; i++)
        usp_ring_put(ring, start + i, (const uint8_t *)words + (i - 1) * sizeof(uint64_t));
    process->written_count = start + size;
    atomic_store_explicit(&ring->written_count, start + size, memory_order_release);
    if (start % USP_BELL_PERIOD_WORDS + size >= USP_BELL_PERIOD_WORDS)
        usp_ring_bell();
}

/* Waits until unspool has read all that was written. NULL if it never will. */
const usp_answer *usp_ring_await_answer(usp_watched_process *process);

/* Has unspool read the process's mappings again. */
void usp_ring_announce_code(usp_watched_process *process);

#endif
