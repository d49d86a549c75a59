#include "crash/linux/dump_threads.h"

#include "crash/linux/threads.h"
#include "self/cpu.h"
#include "self/linux/auxiliary.h"
#include "self/rules.h"
#include "self/walk.h"

enum {
    RED_ZONE_SIZE = 128,
    /* The usual stack of 8 MiB is saved whole after an overflow, so that its root is known. */
    MAX_CRASHED_STACK = 16 << 20,
    MAX_OTHER_STACK = 1 << 20,
    MIN_STACK = 8 << 10,
    /* Of a stack whose top is not known, such as a coroutine's, which may lie in the heap. */
    MAX_FOREIGN_STACK = 64 << 10,
    FARTHEST_TOP = 1 << 30,
    FOLLOWED_FRAMES = 128,
};

typedef struct range {
    uint64_t start, size;
} range;

static uint64_t nearer_top(uint64_t sp, uint64_t top, uint64_t other) {
    bool is_above = other > sp && other - sp < FARTHEST_TOP;
    return is_above && (!top || other < top) ? other : top;
}

/* The first thread's frames end below AT_RANDOM's bytes, and so below the environment. Each other
 * thread's frames end below its pthread_t. */
static range find_stack(const usp_own_thread *thread, uint64_t sp, uint64_t max_size) {
    uint64_t top =
        nearer_top(sp, nearer_top(sp, 0, usp_auxiliary_value(AT_RANDOM)), thread->descriptor);
    uint64_t alternate = (uintptr_t)thread->alternate_stack.ss_sp;
    if (sp - alternate < thread->alternate_stack.ss_size)
        top = alternate + thread->alternate_stack.ss_size;
    uint64_t start = sp - usp_min(sp, RED_ZONE_SIZE);
    return (range){start, usp_min(top ? top - start : MAX_FOREIGN_STACK, max_size)};
}

static bool is_in_any(const range *ranges, size_t count, uint64_t address) {
    for (size_t i = 0; i < count; i++)
        if (address - ranges[i].start < ranges[i].size + RED_ZONE_SIZE)
            return true;
    return false;
}

/* Only an interrupted frame can be the first in another stack. */
static void add_further_stacks(usp_minidump_writer *writer, const usp_own_thread *thread,
                               const usp_own_walk *walk, range first, uint64_t max_size) {
    const usp_frame *frames = walk->frames;
    range saved[1 + USP_MAX_FURTHER_STACKS] = {first};
    size_t count = 1;
    for (size_t i = 1; i < walk->count && count < USP_COUNT_OF(saved); i++) {
        if (!(frames[i].flags & USP_FRAME_EXACT) || is_in_any(saved, count, frames[i].sp))
            continue;
        saved[count] = find_stack(thread, frames[i].sp, max_size);
        usp_minidump_add_memory(writer, &usp_own_memory, saved[count].start, saved[count].size);
        count++;
    }
}

static void add_thread(usp_minidump_writer *writer, size_t index, uint64_t max_size) {
    usp_own_thread thread;
    usp_threads_describe(index, &thread);
    usp_minidump_new_thread entry = {.id = thread.id, .name = usp_bytes_of_string(thread.name)};
    range stack = {0};
    if (thread.registers.valid) {
        entry.state = (usp_minidump_cpu_state){&thread.registers, .flags = thread.flags};
        stack = find_stack(&thread, thread.registers.values[USP_OWN_ARCH.sp], max_size);
    }
    entry.stack_address = stack.start;
    entry.stack_size = stack.size;
    usp_frame frames[FOLLOWED_FRAMES];
    usp_own_walk walk = {&thread.registers, USP_START_INTERRUPTED, frames, sizeof *frames,
                         .capacity = USP_COUNT_OF(frames)};
    /* A thread that still runs could unload a library that the walk is reading. */
    if (thread.descriptor)
        usp_own_walk_run(&walk);
    entry.frames = frames;
    entry.frame_count = walk.count;
    entry.reaches_root = walk.end == USP_END_ROOT;
    usp_minidump_add_thread(writer, &entry, &usp_own_memory);
    add_further_stacks(writer, &thread, &walk, stack, max_size);
}

void usp_own_dump_add_threads(usp_minidump_writer *writer, size_t count, uint64_t max_bytes) {
    uint64_t share = max_bytes / 4;
    add_thread(writer, 0, usp_max(MIN_STACK, usp_min(share, MAX_CRASHED_STACK)));
    for (size_t i = 1; i < count; i++)
        add_thread(writer, i, usp_max(MIN_STACK, usp_min(share / count, MAX_OTHER_STACK)));
}
