#include "profile/naming_queue.h"

#include "module/context.h"
#include "os/workers.h"

void usp_naming_queue_init(usp_naming_queue *queue, usp_context *context, usp_profile_detail detail,
                           bool with_inlines, bool wants_thread, bool is_live) {
    queue->context = context;
    queue->detail = detail;
    queue->with_inlines = with_inlines;
    queue->is_live = is_live;
    queue->has_other_workers = usp_worker_count() > 1;
    usp_background_init(&queue->background, wants_thread);
}

static void forget_profile(usp_naming_queue *queue) {
    usp_preparer_deinit(&queue->preparer);
    usp_merger_deinit(&queue->merger);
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
        usp_merger_init(&queue->merger, queue->context, queue->detail, queue->with_inlines, err));
    queue->merger.maker.namer.forerunner = queue->is_live ? &queue->preparer.namer : NULL;
    return usp_preparer_init(&queue->preparer, queue->context,
                             usp_frame_maker_namer_flags(queue->detail, queue->with_inlines),
                             &queue->background, queue->is_live, err);
}

/* A running program's samples would be lost while the caller's thread read debug data. */
bool usp_naming_queue_prepare(usp_naming_queue *queue, const usp_tally *tally) {
    if (queue->is_live && !(queue->has_other_workers && usp_background_start(&queue->background)))
        return true;
    return usp_preparer_follow(&queue->preparer, &tally->keys);
}

static void name_tally(usp_naming_queue *queue, usp_tally *tally) {
    if (queue->status == USP_OK && queue->preparer.status != USP_OK) {
        queue->status = queue->preparer.status;
        queue->error = queue->preparer.error;
    }
    if (queue->status == USP_OK)
        queue->status = usp_merger_add(&queue->merger, tally, &queue->error);
    usp_tally_clear(tally);
}

static void run_naming(void *argument) {
    usp_queued_tally *queued = argument;
    name_tally(queued->queue, queued->tally);
    queued->has_failed = queued->queue->status != USP_OK;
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
    usp_preparer_hurry(&queue->preparer);
    usp_background_add(&queue->background, &place->job, run_naming, place);
    return USP_OK;
}

usp_status usp_naming_queue_name_now(usp_naming_queue *queue, usp_tally *tally, usp_error *err) {
    usp_preparer_hurry(&queue->preparer);
    usp_preparer_help(&queue->preparer);
    usp_background_await_all(&queue->background);
    name_tally(queue, tally);
    if (queue->status != USP_OK && err)
        *err = queue->error;
    return queue->status;
}
