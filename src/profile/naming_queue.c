#include "profile/naming_queue.h"

#include "module/context.h"

enum { PREPARATION_SIZE = 32 };

/* Entries that are named only so that the indexes which they need get built. They are entries of
 * samples, so nothing is read that naming the tally would not read. */
typedef struct usp_preparation {
    usp_job job;
    usp_naming_queue *queue;
    struct usp_preparation *newer;
    size_t count;
    usp_entry entries[PREPARATION_SIZE];
} preparation;

void usp_naming_queue_init(usp_naming_queue *queue, usp_context *context, usp_profile_detail detail,
                           bool with_inlines, bool wants_thread) {
    queue->context = context;
    queue->detail = detail;
    queue->with_inlines = with_inlines;
    queue->prepared_owners.allocator = context->allocator;
    usp_background_init(&queue->background, wants_thread);
}

static void free_finished_preparations(usp_naming_queue *queue) {
    while (queue->oldest && !usp_background_is_pending(&queue->background, &queue->oldest->job)) {
        preparation *finished = queue->oldest;
        queue->oldest = finished->newer;
        usp_entries_release(finished->entries, finished->count);
        usp_free(queue->context->allocator, finished);
    }
}

static void forget_profile(usp_naming_queue *queue) {
    usp_background_await_all(&queue->background);
    free_finished_preparations(queue);
    usp_map_deinit(&queue->prepared_owners);
    usp_namer_deinit(&queue->preparer);
    usp_merger_deinit(&queue->merger);
    queue->seen_owners = queue->seen_pages = 0;
    queue->has_named = false;
    queue->status = USP_OK;
}

void usp_naming_queue_deinit(usp_naming_queue *queue) {
    forget_profile(queue);
    usp_background_deinit(&queue->background);
    for (size_t i = 0; i < USP_MAX_QUEUED_TALLIES; i++)
        usp_tally_destroy(queue->tallies[i].tally);
}

usp_status usp_naming_queue_reset(usp_naming_queue *queue, usp_error *err) {
    forget_profile(queue);
    USP_TRY(usp_merger_init(&queue->merger, queue->context, queue->detail, queue->with_inlines, err));
    return usp_namer_init(&queue->preparer, queue->context,
                          usp_frame_maker_namer_flags(queue->detail, queue->with_inlines), err);
}

static void run_preparation(void *argument) {
    const preparation *p = argument;
    usp_naming_queue *queue = p->queue;
    usp_naming unwanted;
    for (size_t i = 0; i < p->count && queue->status == USP_OK; i++)
        queue->status = usp_namer_name(&queue->preparer, &p->entries[i], &unwanted, &queue->error);
}

static bool add_preparation(usp_naming_queue *queue, const usp_entry *entries, size_t count) {
    free_finished_preparations(queue);
    preparation *added = usp_alloc(queue->context->allocator, 1, sizeof *added);
    if (!added)
        return false;
    added->queue = queue;
    for (size_t i = 0; i < count; i++)
        if (entries[i].kind == USP_OWNER_MODULE || entries[i].kind == USP_OWNER_KERNEL)
            added->entries[added->count++] = entries[i];
    usp_entries_retain(added->entries, added->count);
    *(queue->oldest ? &queue->newest->newer : &queue->oldest) = added;
    queue->newest = added;
    if (added->count > 0)
        usp_background_add(&queue->background, &added->job, run_preparation, added);
    return true;
}

/* The preparer keeps a module alive, so no other takes its address. */
static bool prepare_owner(usp_naming_queue *queue, const usp_entry *entry) {
    if (entry->kind != USP_OWNER_MODULE && entry->kind != USP_OWNER_KERNEL)
        return true;
    usp_map_value *times = usp_map_insert(&queue->prepared_owners, (uintptr_t)entry->owner.any);
    return times && (times->number++ > 0 || add_preparation(queue, entry, 1));
}

static bool prepare_pages(usp_naming_queue *queue, const usp_entry_keys *keys) {
    usp_entry entries[PREPARATION_SIZE];
    for (size_t i = 0; i < PREPARATION_SIZE; i++)
        entries[i] = usp_entry_keys_resolve(keys, keys->pages.items[queue->seen_pages++].first_key);
    return add_preparation(queue, entries, PREPARATION_SIZE);
}

/* Debug data is indexed one unit at a time, and an entry of each page of code reaches most units.
 * Once tallies are being named, they do that themselves. */
bool usp_naming_queue_prepare(usp_naming_queue *queue, const usp_tally *tally) {
    const usp_entry_keys *keys = &tally->keys;
    while (queue->seen_owners < keys->owners.count)
        if (!prepare_owner(queue, &keys->owners.items[queue->seen_owners++].entry))
            return false;
    bool reads_debug_data = queue->with_inlines || queue->detail != USP_DETAIL_NAMES;
    while (reads_debug_data && !queue->has_named &&
           queue->seen_pages + PREPARATION_SIZE <= keys->pages.count)
        if (!prepare_pages(queue, keys))
            return false;
    return true;
}

static void name_tally(usp_naming_queue *queue, usp_tally *tally) {
    if (queue->status == USP_OK)
        queue->status = usp_merger_add(&queue->merger, tally, &queue->error);
    usp_tally_clear(tally);
}

static void run_naming(void *argument) {
    usp_queued_tally *queued = argument;
    name_tally(queued->queue, queued->tally);
    queued->has_failed = queued->queue->status != USP_OK;
}

static void note_new_tally(usp_naming_queue *queue) {
    queue->has_named = true;
    queue->seen_owners = queue->seen_pages = 0;
}

/* The first that is free, so that no more tallies are made than naming's delays call for. */
static usp_queued_tally *await_free_place(usp_naming_queue *queue, size_t most_queued) {
    usp_queued_tally *oldest = &queue->tallies[0];
    for (usp_queued_tally *place = oldest; place < queue->tallies + most_queued; place++) {
        if (!usp_background_is_pending(&queue->background, &place->job))
            return place;
        oldest = place->number < oldest->number ? place : oldest;
    }
    usp_background_await(&queue->background, &oldest->job);
    return oldest;
}

usp_status usp_naming_queue_add(usp_naming_queue *queue, usp_tally **tally, size_t most_queued,
                                usp_error *err) {
    usp_queued_tally *place = await_free_place(queue, most_queued);
    if (!queue->background.wants_thread || place->has_failed) {
        place->has_failed = false;
        return usp_naming_queue_name_now(queue, *tally, err);
    }
    usp_tally *empty =
        place->tally ? place->tally : usp_tally_create(queue->context->allocator, queue->detail);
    if (!empty)
        return usp_fail_memory(err);
    *place = (usp_queued_tally){.queue = queue, .tally = *tally, .number = queue->tally_count++};
    *tally = empty;
    note_new_tally(queue);
    usp_background_add(&queue->background, &place->job, run_naming, place);
    return USP_OK;
}

usp_status usp_naming_queue_name_now(usp_naming_queue *queue, usp_tally *tally, usp_error *err) {
    usp_background_await_all(&queue->background);
    name_tally(queue, tally);
    note_new_tally(queue);
    if (queue->status != USP_OK && err)
        *err = queue->error;
    return queue->status;
}
