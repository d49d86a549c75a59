/* Samples what the program does with memory, and reports it. Each function keeps errno.
 *
 * Memory is reported as freed before it is, and as allocated after it is. The records of one
 * address are therefore in order, whichever threads use it. */
#ifndef USP_HEAP_PRELOAD_EVENTS_H
#define USP_HEAP_PRELOAD_EVENTS_H

#include "heap/preload/ring.h"

#include <errno.h>

/* The hot path. True if the allocation is not sampled, and nothing more need be done. */
static inline bool usp_lets_pass(size_t size) {
    size_t left = usp_thread.bytes_left;
    if (__builtin_expect(size >= left, false))
        return false;
    usp_thread.bytes_left = left - size;
    return true;
}

static inline bool usp_may_be_sampled(const void *block) {
    size_t place = usp_filter_place(block);
    uint32_t bits = atomic_load_explicit(&usp_block_filter[place / 32], memory_order_relaxed);
    return __builtin_expect(bits >> place % 32 & 1, 0);
}

/* The slow path, for an allocation that usp_lets_pass has refused. `block` is NULL if it has
 * failed. `caller` is the return address of the function that the program has called. */
void usp_note_allocation(void *block, size_t size, const void *caller);

/* `kind` is USP_RECORD_FREE or USP_RECORD_MOVE. Returns whether a record was written. */
bool usp_note_release(void *block, usp_record_kind kind);
/* Takes back a USP_RECORD_MOVE after the reallocation has failed. */
void usp_note_stay(void *block);

static inline void usp_note_free(void *block) {
    if (usp_may_be_sampled(block))
        usp_note_release(block, USP_RECORD_FREE);
}

/* One of an allocator's functions may call another through us, and must then not count again. Take
 * a mark before such a call, and give it to usp_note_outer_allocation afterwards. */
typedef struct usp_count_mark {
    size_t bytes_left;
    uint32_t slow_count;
} usp_count_mark;

static inline usp_count_mark usp_mark_count(void) {
    return (usp_count_mark){usp_thread.bytes_left, usp_thread.slow_count};
}

/* Returns `block`. */
static USP_ALWAYS_INLINE void *usp_note_outer_allocation(usp_count_mark mark, void *block,
                                                         size_t size) {
    if (mark.bytes_left == usp_thread.bytes_left && mark.slow_count == usp_thread.slow_count &&
        !usp_lets_pass(size))
        usp_note_allocation(block, size, __builtin_return_address(0));
    return block;
}

/* The scope within which records are written. */
typedef struct usp_visit {
    usp_watched_process *process;
    int saved_errno;
} usp_visit;

static inline void usp_visit_end(const usp_visit *visit) {
    errno = visit->saved_errno;
    usp_thread.is_inside = false;
}

/* False if nothing is to be recorded now. Otherwise usp_visit_end must follow. */
static inline bool usp_visit_begin(usp_visit *visit) {
    visit->process = usp_program.process;
    if (!visit->process || usp_thread.is_inside)
        return false;
    usp_thread.is_inside = true;
    visit->saved_errno = errno;
    if (usp_ring_join(visit->process))
        return true;
    usp_visit_end(visit);
    return false;
}

/* The key of the stack of a new sample. Call it without the ring's lock. */
uint64_t usp_visit_take_sample(const usp_visit *visit);

#endif
