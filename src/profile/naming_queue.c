#include "profile/naming_queue.h"

#include "module/context.h"
#include "os/workers.h"

/* While a recording is read, one thread maps its pages, one walks and one names. */
enum { WORKERS_WHILE_SAMPLING = 3 };

void usp_naming_queue_init(usp_naming_queue *queue, usp_context *context, usp_profile_detail detail,
                           bool with_inlines, bool wants_thread, bool is_live) {
    queue->context = context;
    queue->detail = detail;
    queue->with_inlines = with_inlines;
    queue->is_live = is_live;
    queue->has_other_workers = usp_worker_count() > 1;
    usp_background_init(&queue->background, wants_thread);
}

static void drop_provisional_profile(usp_naming_queue *queue) {
    usp_provisional_profile_destroy(queue->provisional);
    queue->provisional = NULL;
}

static void forget_profile(usp_naming_queue *queue) {
    usp_preparer_deinit(&queue->preparer);
    drop_provisional_profile(queue);
    usp_merger_destroy(queue->merger);
    queue->merger = NULL;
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
    USP_TRY(
        usp_merger_create(queue->context, queue->detail, queue->with_inlines, &queue->merger, err));
    return usp_preparer_init(&queue->preparer, queue->context,
                             usp_frame_maker_namer_flags(queue->detail, queue->with_inlines),
                             &queue->background, queue->is_live, err);
}

static bool start_provisional_profile(usp_naming_queue *queue) {
    const usp_profile *profile = &queue->merger->profile;
    usp_merger *merger = NULL;
    if (usp_merger_create(queue->context, queue->detail, queue->with_inlines, &merger, NULL) !=
        USP_OK)
        return false;
    queue->provisional =
        usp_provisional_profile_create(merger, &queue->background, &queue->preparer.idle);
    bool has_memory = queue->provisional != NULL;
    for (size_t i = 0; has_memory && i < profile->columns.count; i++)
        has_memory = usp_profile_add_column(&merger->profile, profile->columns.items[i]);
    return has_memory;
}

/* Nothing is prepared for a running program without another thread: its samples would be lost while
 * the caller's thread read debug data. */
static bool can_work_beside_program(usp_naming_queue *queue) {
    return queue->is_live && queue->has_other_workers && usp_background_start(&queue->background);
}

bool usp_naming_queue_expect(usp_naming_queue *queue, const usp_stack *stack) {
    return !can_work_beside_program(queue) || usp_preparer_expect(&queue->preparer, stack);
}

bool usp_naming_queue_prepare(usp_naming_queue *queue, const usp_tally *tally,
                              const usp_sample *sample, const usp_stack *stack) {
    if (queue->is_live && !can_work_beside_program(queue))
        return true;
    if (!usp_preparer_follow(&queue->preparer, &tally->keys))
        return false;
    if (!queue->is_live || queue->has_named)
        return true;
    return (queue->provisional || start_provisional_profile(queue)) &&
           usp_provisional_profile_add(queue->provisional, tally, sample, stack);
}

/* A provisional profile holds the first tally's samples, so once it is confirmed, that tally need
 * not be named. */
static usp_status merge(usp_naming_queue *queue, usp_tally *tally, usp_error *err) {
    bool is_confirmed = false;
    if (queue->preparer.status != USP_OK) {
        *err = queue->preparer.error;
        return queue->preparer.status;
    }
    if (queue->provisional) {
        USP_TRY(usp_provisional_profile_confirm(queue->provisional, &queue->merger, &is_confirmed,
                                                err));
        drop_provisional_profile(queue);
    }
    return is_confirmed ? USP_OK : usp_merger_add(queue->merger, tally, err);
}

/* `busy_workers` counts the thread that names. */
static void name_tally(usp_naming_queue *queue, usp_tally *tally, size_t busy_workers) {
    queue->merger->has_spare_worker = usp_worker_count() > busy_workers;
    if (queue->status == USP_OK)
        queue->status = merge(queue, tally, &queue->error);
    usp_tally_clear(tally);
}

static void stop_working_ahead(usp_naming_queue *queue) {
    queue->has_named = true;
    usp_preparer_hurry(&queue->preparer);
}

/* A running program has the first claim on all processors, so none counts as spare. */
static void run_naming(void *argument) {
    usp_queued_tally *queued = argument;
    name_tally(queued->queue, queued->tally,
               queued->queue->is_live ? USP_MAX_WORKERS : WORKERS_WHILE_SAMPLING);
    queued->has_failed = queued->queue->status != USP_OK;
}

/* Takes the first free place, so that a further tally is allocated only if naming falls behind. */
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
    stop_working_ahead(queue);
    usp_background_add(&queue->background, &place->job, run_naming, place);
    return USP_OK;
}

usp_status usp_naming_queue_name_now(usp_naming_queue *queue, usp_tally *tally, usp_error *err) {
    stop_working_ahead(queue);
    usp_status status = usp_preparer_help(&queue->preparer, err);
    usp_background_await_all(&queue->background);
    USP_TRY(status);
    name_tally(queue, tally, 1);
    if (queue->status != USP_OK && err)
        *err = queue->error;
    return queue->status;
}
