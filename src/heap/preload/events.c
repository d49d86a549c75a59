/* A thread's stream of allocated bytes is cut into windows of one interval, each with one point at
 * a random place. A block stands for an interval for each point that falls within it, so its
 * expected weight is its size, whatever the pattern of sizes. A block of two intervals or more
 * would always be hit, so it stands for just itself, and is no part of the stream. */
#include "heap/preload/events.h"

#include "heap/preload/stack_key.h"

#include <sys/prctl.h>
#include <time.h>

enum { EARLY_SAMPLES = 64, SAMPLES_BETWEEN_NAMES = 1024, MAP_HEADER_SIZE = 16 };

static __attribute__((noinline)) void send_thread_name(usp_watched_process *process) {
    uint64_t name[USP_THREAD_NAME_SIZE / sizeof(uint64_t)] = {0};
    if (prctl(PR_GET_NAME, name) != 0 || !usp_ring_lock(process))
        return;
    usp_record_header header = {USP_RECORD_THREAD, .word_count = sizeof name / sizeof *name};
    usp_ring_write(process, header, name);
    usp_ring_unlock(process);
}

/* A thread mostly gets its name soon after it has started, so later samples seldom ask for it. */
static inline uint64_t take_sample(const usp_visit *visit, const void *caller) {
    uint32_t count = usp_thread.sample_count++;
    if (count < EARLY_SAMPLES || count % SAMPLES_BETWEEN_NAMES == 0)
        send_thread_name(visit->process);
    return usp_find_stack_key(visit->process, caller);
}

uint64_t usp_visit_take_sample(const usp_visit *visit) {
    return take_sample(visit, NULL);
}

/* Returns how far the next window's point lies from the latest point. */
static size_t open_window(void) {
    usp_thread.random += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t random = usp_hash_u64(usp_hash_u64(usp_thread.random));
    size_t place = (size_t)((random >> 32) * usp_program.interval >> 32);
    size_t distance = usp_thread.window_rest + place;
    usp_thread.window_rest = (size_t)usp_program.interval - place;
    return distance;
}

static void open_first_window(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    usp_thread.random = usp_hash_u64((uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec) +
                        usp_hash_u64((uintptr_t)&usp_thread);
    usp_thread.window_rest = 0;
    usp_thread.bytes_left = open_window();
}

/* False if the block is not sampled after all. */
static bool weigh(size_t size, uint8_t *intervals) {
    *intervals = 0;
    if (usp_program.interval == 1)
        return true;
    if (!usp_thread.random)
        open_first_window();
    if (size / 2 >= usp_program.interval)
        return true;
    size_t next_point = usp_thread.bytes_left;
    for (; next_point < size; ++*intervals)
        next_point += open_window();
    usp_thread.bytes_left = next_point - size;
    return *intervals > 0;
}

/* The allocator of the map of sampled blocks. A usp_map only allocates and frees, and never resizes
 * a block. */
static void *resize_own_block(void *context, void *block, size_t size) {
    (void)context;
    if (block) {
        size_t *header = (size_t *)((uintptr_t)block - MAP_HEADER_SIZE);
        usp_next.munmap(header, *header);
        return NULL;
    }
    size_t *header = usp_map_own_memory(size + MAP_HEADER_SIZE);
    if (!header)
        return NULL;
    *header = size + MAP_HEADER_SIZE;
    return (uint8_t *)header + MAP_HEADER_SIZE;
}

/* change_filter, add_block and remove_block need the ring's lock. */

static void change_filter(usp_watched_process *process, const void *block, int change) {
    size_t place = usp_filter_place(block);
    uint8_t *count = &process->filter_counts[place];
    if (*count != UINT8_MAX)
        *count = (uint8_t)(*count + change);
    _Atomic uint32_t *word = &usp_block_filter[place / 32];
    uint32_t bit = 1U << place % 32;
    atomic_store_explicit(word, *count ? *word | bit : *word & ~bit, memory_order_relaxed);
}

static bool add_block(usp_watched_process *process, const void *block) {
    static const usp_allocator own_allocator = {resize_own_block, NULL};
    if (usp_reports_all_frees())
        return true;
    process->sampled_blocks.allocator = &own_allocator;
    usp_map_value *is_counted = usp_map_insert(&process->sampled_blocks, (uintptr_t)block);
    if (is_counted && !is_counted->number) {
        is_counted->number = true;
        change_filter(process, block, 1);
    }
    return is_counted != NULL;
}

/* Returns whether the block may have been sampled. */
static bool remove_block(usp_watched_process *process, const void *block) {
    if (usp_reports_all_frees())
        return true;
    if (!usp_map_find(&process->sampled_blocks, (uintptr_t)block))
        return false;
    usp_map_remove(&process->sampled_blocks, (uintptr_t)block);
    change_filter(process, block, -1);
    return true;
}

static bool is_recording_over(void) {
    const usp_watched_process *process = usp_program.process;
    return usp_program.has_started && (!process || process->stage == USP_PROCESS_LEFT_ALONE);
}

void usp_note_allocation(void *block, size_t size, const void *caller) {
    usp_thread.slow_count++;
    if (is_recording_over()) {
        usp_thread.bytes_left = SIZE_MAX;
        return;
    }
    usp_record_header header = {USP_RECORD_ALLOCATE, .word_count = 3};
    usp_visit visit;
    if (!usp_program.process || !weigh(size, &header.intervals) || !block ||
        !usp_visit_begin(&visit))
        return;
    const uint64_t words[] = {take_sample(&visit, caller), (uintptr_t)block, size};
    if (usp_ring_lock(visit.process)) {
        if (add_block(visit.process, block))
            usp_ring_write(visit.process, header, words);
        usp_ring_unlock(visit.process);
    }
    usp_visit_end(&visit);
}

static USP_ALWAYS_INLINE bool report_block(void *block, usp_record_kind kind) {
    usp_visit visit;
    if (!usp_visit_begin(&visit))
        return false;
    bool is_reported = false;
    if (usp_ring_lock(visit.process)) {
        is_reported = kind == USP_RECORD_STAY ? add_block(visit.process, block)
                                              : remove_block(visit.process, block);
        if (is_reported)
            usp_ring_write(visit.process, (usp_record_header){(uint8_t)kind, .word_count = 1},
                           &(uint64_t){(uintptr_t)block});
        usp_ring_unlock(visit.process);
    }
    usp_visit_end(&visit);
    return is_reported;
}

/* A child that has sampled nothing yet frees only blocks of its parent's. */
bool usp_note_release(void *block, usp_record_kind kind) {
    const usp_watched_process *process = usp_program.process;
    return block && process && process->stage == USP_PROCESS_RECORDED && report_block(block, kind);
}

void usp_note_stay(void *block) {
    report_block(block, USP_RECORD_STAY);
}
