/* A snapshot of a running process. Walking while it is stopped could hold it for as long as tables
 * take to parse, or to download. So its stacks are copied, and walked afterwards; if a walk leads
 * to another stack, as from a signal handler's, the process is captured again with that one too.
 *
 * A runtime's frames need memory that only a walk can point out. So a process that has a runtime is
 * captured again, and walked while it stands, once the first walks have parsed the tables. The
 * pages that were read are saved, and later walks read those. */
#include "source/process/capture.h"

#include "base/text.h"
#include "machine/memory.h"
#include "module/context.h"
#include "os/thread.h"
#include "snapshot/walk.h"
#include "source/process/live.h"
#include "source/process/page_copies.h"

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

/* Walks a snapshot's threads, one after another. */
typedef struct thread_walker {
    usp_walker *walker;
    usp_walk walk;
} thread_walker;

/* False when memory runs out. Deinitialise the walker after a failure too. */
static bool init_thread_walker(thread_walker *w, const usp_snapshot *snapshot) {
    w->walk =
        (usp_walk){.size = sizeof(usp_walk),
                   .frame_stride = sizeof(usp_frame),
                   .space = snapshot->space,
                   .frames = usp_resize(snapshot->allocator, NULL, MAX_DEPTH, sizeof(usp_frame)),
                   .frame_capacity = MAX_DEPTH};
    return usp_walker_create(snapshot->context, NULL, &w->walker, NULL) == USP_OK && w->walk.frames;
}

static void deinit_thread_walker(thread_walker *w, const usp_snapshot *snapshot) {
    usp_free(snapshot->allocator, w->walk.frames);
    usp_walker_destroy(w->walker);
}

static bool add_other_stacks(const usp_snapshot *snapshot, usp_addresses *other_stacks) {
    thread_walker w;
    bool has_memory = init_thread_walker(&w, snapshot);
    for (size_t i = 0; i < snapshot->threads.count && has_memory; i++) {
        uint64_t address = find_other_stack(w.walker, w.walk, &snapshot->threads.items[i].view);
        has_memory = address == 0 || usp_vector_push(snapshot->allocator, other_stacks, address);
    }
    deinit_thread_walker(&w, snapshot);
    return has_memory;
}

static bool walk_all_threads(const usp_snapshot *snapshot, const usp_memory *process_memory) {
    thread_walker w;
    usp_mixer mixer = {.allocator = snapshot->allocator};
    bool has_memory = init_thread_walker(&w, snapshot);
    for (size_t i = 0; i < snapshot->threads.count && has_memory; i++)
        has_memory = usp_snapshot_walk_and_mix(snapshot, i, process_memory, w.walker, &w.walk,
                                               &mixer, NULL) != USP_E_MEMORY;
    deinit_thread_walker(&w, snapshot);
    usp_mixer_deinit(&mixer);
    return has_memory;
}

static void save_runtime_memory(usp_snapshot *snapshot, uint32_t reader) {
    usp_page_copies pages = usp_no_page_copies(snapshot->allocator);
    usp_live_memory live = {&pages, reader};
    usp_memory memory = usp_live_memory_view(&live);
    if (usp_snapshot_finish(snapshot, NULL) != USP_OK || !walk_all_threads(snapshot, &memory))
        snapshot->is_out_of_memory = true;
    size_t position = 0;
    for (const usp_map_value *value; (value = usp_map_next(&pages.by_place, &position));) {
        const usp_page_copy *page = value->pointer;
        uint8_t *saved = usp_snapshot_alloc(snapshot, sizeof page->bytes);
        if (saved)
            usp_snapshot_add_region(
                snapshot, page->address,
                (usp_bytes){memcpy(saved, page->bytes, sizeof page->bytes), sizeof page->bytes});
    }
    usp_page_copies_deinit(&pages);
}

/* On success the new snapshot takes the place of the old, whose modules it has come to share. */
static usp_status capture_once(usp_context *context, uint32_t pid, const char *name,
                               const usp_capture_wishes *wishes, usp_snapshot **snapshot,
                               usp_error *err) {
    usp_snapshot *fresh = usp_snapshot_create(context, name);
    if (fresh && wishes->while_stopped)
        fresh->languages = usp_languages_create(context, USP_FRAMES_MIXED);
    usp_status status = fresh && (fresh->languages || !wishes->while_stopped)
                            ? usp_process_capture(fresh, pid, wishes, err)
                            : usp_fail_memory(err);
    if (status == USP_OK)
        status = usp_snapshot_finish(fresh, err);
    usp_snapshot_destroy(status == USP_OK ? *snapshot : fresh);
    if (status == USP_OK)
        *snapshot = fresh;
    return status;
}

/* Says whether the process has a runtime, and if so walks all threads once to parse the tables that
 * the walks need. The process has run on since the snapshot, so what the runtime reads is not
 * kept. */
static bool rehearse_languages(usp_snapshot *snapshot) {
    snapshot->languages = usp_languages_create(snapshot->context, USP_FRAMES_MIXED);
    bool has_runtime = snapshot->languages &&
                       usp_languages_survey(snapshot->languages, snapshot->space).is_any_loaded;
    if (has_runtime) {
        usp_page_copies pages = usp_no_page_copies(snapshot->allocator);
        usp_live_memory live = {&pages, (uint32_t)snapshot->threads.items[0].view.id};
        usp_memory memory = usp_live_memory_view(&live);
        walk_all_threads(snapshot, &memory);
        usp_page_copies_deinit(&pages);
    }
    usp_languages_release(snapshot->languages);
    snapshot->languages = NULL;
    return has_runtime;
}

/* Says whether another capture would give more than this one. */
static bool add_wishes(usp_snapshot *snapshot, usp_capture_wishes *wishes) {
    size_t known_count = wishes->other_stacks.count;
    if (!add_other_stacks(snapshot, &wishes->other_stacks))
        return false;
    bool has_new_runtime = !wishes->while_stopped && rehearse_languages(snapshot);
    if (has_new_runtime)
        wishes->while_stopped = save_runtime_memory;
    return has_new_runtime || wishes->other_stacks.count > known_count;
}

usp_status usp_snapshot_capture(usp_context *context, uint32_t pid, usp_snapshot **snapshot,
                                usp_error *err) {
    *snapshot = NULL;
    if (pid == usp_process_id())
        return usp_fail(err, USP_E_ARG, "a process cannot stop and capture itself");
    char name[NAME_SIZE];
    usp_format(name, sizeof name, "process %u", pid);
    usp_capture_wishes wishes = {0};
    usp_status status = USP_E_MISMATCH;
    for (size_t count = 0; count < MAX_CAPTURES && status == USP_E_MISMATCH; count++)
        status = capture_once(context, pid, name, &wishes, snapshot, err);
    if (status != USP_OK) {
        if (err && !err->subject[0])
            usp_error_add_subject(err, "%s", name);
        return status;
    }
    /* If a later capture fails, the earlier one is still true. */
    for (size_t count = 1; count < MAX_CAPTURES; count++)
        if (!add_wishes(*snapshot, &wishes) ||
            capture_once(context, pid, name, &wishes, snapshot, NULL) != USP_OK)
            break;
    usp_vector_deinit(context->allocator, &wishes.other_stacks);
    return USP_OK;
}
