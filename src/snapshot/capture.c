/* A snapshot of a running process. Walking while it is stopped could hold it for as long as tables
 * take to parse, or to download. So its stacks are copied, and walked afterwards; if a walk leads
 * to another stack, as from a signal handler's, the process is captured again with that one too. */
#include "source/process/capture.h"

#include "base/text.h"
#include "machine/memory.h"
#include "module/context.h"
#include "source/process/live.h"

#include <unspool/walk.h>

enum {
    MAX_CAPTURES = 3,
    MAX_DEPTH = 1 << 16,
    NAME_SIZE = 32,
};

typedef struct watched_memory {
    const usp_memory *memory;
    uint64_t last_missed;
} watched_memory;

static bool read_watched(void *context, uint64_t address, void *buffer, size_t size) {
    watched_memory *watched = context;
    if (usp_memory_read(watched->memory, address, buffer, size))
        return true;
    watched->last_missed = address;
    return false;
}

/* An address that the thread's walk needs and that could have been copied, or 0. */
static uint64_t find_other_stack(usp_walker *walker, usp_walk walk,
                                 const usp_snapshot_thread *thread) {
    watched_memory watched = {thread->memory, 0};
    usp_memory memory = *thread->memory;
    memory.read = read_watched;
    memory.context = &watched;
    walk.registers = thread->registers;
    walk.memory = &memory;
    uint8_t byte = 0;
    bool is_wanted = thread->registers && usp_walker_walk(walker, &walk, NULL) == USP_OK &&
                     walk.end == USP_END_STACK_EXHAUSTED &&
                     usp_live_read_memory((uint32_t)thread->id, watched.last_missed, &byte, 1);
    return is_wanted ? watched.last_missed : 0;
}

static usp_status add_other_stacks(const usp_snapshot *snapshot, usp_addresses *other_stacks,
                                   usp_error *err) {
    const usp_allocator *allocator = snapshot->allocator;
    usp_walker *walker = NULL;
    USP_TRY(usp_walker_create(snapshot->context, NULL, &walker, err));
    usp_walk walk = {.size = sizeof walk,
                     .frame_stride = sizeof(usp_frame),
                     .space = snapshot->space,
                     .frames = usp_resize(allocator, NULL, MAX_DEPTH, sizeof(usp_frame)),
                     .frame_capacity = MAX_DEPTH};
    bool has_memory = walk.frames != NULL;
    for (size_t i = 0; i < snapshot->threads.count && has_memory; i++) {
        uint64_t address = find_other_stack(walker, walk, &snapshot->threads.items[i].view);
        has_memory = address == 0 || usp_vector_push(allocator, other_stacks, address);
    }
    usp_free(allocator, walk.frames);
    usp_walker_destroy(walker);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

/* On success the new snapshot takes the place of the old, whose modules it has come to share. */
static usp_status capture_once(usp_context *context, uint32_t pid, const char *name,
                               const usp_addresses *other_stacks, usp_snapshot **snapshot,
                               usp_error *err) {
    usp_snapshot *fresh = usp_snapshot_create(context, name);
    usp_status status =
        fresh ? usp_process_capture(fresh, pid, other_stacks, err) : usp_fail_memory(err);
    if (status == USP_OK)
        status = usp_snapshot_finish(fresh, err);
    usp_snapshot_destroy(status == USP_OK ? *snapshot : fresh);
    if (status == USP_OK)
        *snapshot = fresh;
    return status;
}

usp_status usp_snapshot_capture(usp_context *context, uint32_t pid, usp_snapshot **snapshot,
                                usp_error *err) {
    char name[NAME_SIZE];
    usp_format(name, sizeof name, "process %u", pid);
    usp_addresses other_stacks = {0};
    *snapshot = NULL;
    usp_status status = USP_E_MISMATCH;
    for (size_t count = 0; count < MAX_CAPTURES && status == USP_E_MISMATCH; count++)
        status = capture_once(context, pid, name, &other_stacks, snapshot, err);
    if (status != USP_OK) {
        if (err && !err->subject[0])
            usp_error_add_subject(err, "%s", name);
        return status;
    }
    /* If a later capture fails, the earlier one is still true. */
    for (size_t count = 1; count < MAX_CAPTURES; count++) {
        size_t known_count = other_stacks.count;
        if (add_other_stacks(*snapshot, &other_stacks, NULL) != USP_OK ||
            other_stacks.count == known_count ||
            capture_once(context, pid, name, &other_stacks, snapshot, NULL) != USP_OK)
            break;
    }
    usp_vector_deinit(context->allocator, &other_stacks);
    return USP_OK;
}
