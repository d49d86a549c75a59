#include "agent/linux/history.h"

#include "base/sorted.h"
#include "profile/combiner.h"
#include "saved/read.h"

enum {
    LARGEST_SIZE = 4 << 20,
    SPARE_SECONDS = 60, /* for a request that is answered late */
    /* A sum takes some twenty times the memory of its compressed parts. */
    LARGEST_MERGED_SIZE = 2 << 20,
};

void usp_history_init(usp_history *history) {
    *history = (usp_history){0};
    usp_mutex_init(&history->lock);
}

void usp_history_deinit(usp_history *history) {
    for (size_t i = 0; i < history->slices.count; i++)
        usp_vector_deinit(NULL, &history->slices.items[i].pprof);
    usp_vector_deinit(NULL, &history->slices);
    usp_mutex_deinit(&history->lock);
}

/* The latest slice always stays. */
static void drop_oldest(usp_history *history, uint64_t now) {
    const uint64_t longest_age = (USP_HISTORY_SECONDS + SPARE_SECONDS) * USP_NS_PER_SECOND;
    usp_past_slice *slices = history->slices.items;
    size_t dropped = 0;
    for (; dropped + 1 < history->slices.count &&
           (history->size > LARGEST_SIZE || now - slices[dropped].end_time > longest_age);
         dropped++) {
        history->size -= slices[dropped].pprof.count;
        usp_vector_deinit(NULL, &slices[dropped].pprof);
    }
    history->slices.count -= dropped;
    memmove(slices, slices + dropped, history->slices.count * sizeof *slices);
}

usp_status usp_history_add(usp_history *history, usp_bytes pprof, uint64_t start_time,
                           uint64_t end_time, usp_error *err) {
    usp_past_slice slice = {start_time, .end_time = end_time};
    if (!usp_vector_append(NULL, &slice.pprof, pprof.data, pprof.size))
        return usp_fail_memory(err);
    usp_mutex_lock(&history->lock);
    bool has_memory = usp_vector_push(NULL, &history->slices, slice);
    if (has_memory) {
        history->size += slice.pprof.count;
        drop_oldest(history, end_time);
    } else {
        usp_vector_deinit(NULL, &slice.pprof);
    }
    usp_mutex_unlock(&history->lock);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

uint64_t usp_history_end(usp_history *history) {
    usp_mutex_lock(&history->lock);
    size_t count = history->slices.count;
    uint64_t end = count ? history->slices.items[count - 1].end_time : 0;
    usp_mutex_unlock(&history->lock);
    return end;
}

static bool belongs(const usp_past_slice *slice, uint64_t since, uint64_t until) {
    uint64_t start = usp_max(slice->start_time, since);
    uint64_t end = usp_min(slice->end_time, until);
    return end > start &&
           end - start >= usp_min(slice->end_time - slice->start_time, until - since) / 2;
}

/* Replaces the contents of `slice` with a copy of the latest earlier slice that belongs to the
 * stretch. Its `pprof` is left empty if there is none. False when memory runs out. */
static bool copy_previous(usp_history *history, uint64_t since, uint64_t until,
                          usp_past_slice *slice) {
    bool has_memory = true;
    slice->pprof.count = 0;
    usp_mutex_lock(&history->lock);
    size_t count = usp_vector_count_up_to(&history->slices, slice->start_time - 1);
    while (count > 0 && !belongs(&history->slices.items[count - 1], since, until))
        count--;
    if (count > 0) {
        const usp_past_slice *found = &history->slices.items[count - 1];
        slice->start_time = found->start_time;
        has_memory = usp_vector_append(NULL, &slice->pprof, found->pprof.items, found->pprof.count);
    }
    usp_mutex_unlock(&history->lock);
    return has_memory;
}

static usp_status add_slice(usp_combiner *combiner, const usp_past_slice *slice, usp_error *err) {
    usp_profile part;
    USP_TRY(usp_read_profile(NULL, usp_buffer_bytes(&slice->pprof), &part, &(usp_error){0}, err));
    usp_status status = usp_combiner_add(combiner, &part, err);
    usp_profile_deinit(&part);
    return status;
}

/* The latest slices are added first, so a sum that grows too large lacks only the oldest. */
static usp_status add_slices(usp_history *history, uint64_t since, uint64_t until,
                             usp_combiner *combiner, usp_error *err) {
    usp_past_slice slice = {.start_time = UINT64_MAX};
    usp_status status = USP_OK;
    for (size_t size = 0; status == USP_OK && size < LARGEST_MERGED_SIZE;
         size += slice.pprof.count) {
        if (!copy_previous(history, since, until, &slice))
            status = usp_fail_memory(err);
        if (slice.pprof.count == 0)
            break;
        status = add_slice(combiner, &slice, err);
    }
    usp_vector_deinit(NULL, &slice.pprof);
    USP_TRY(status);
    return combiner->part_count ? usp_combiner_finish(combiner, err)
                                : usp_fail(err, USP_E_MISSING, "there is no profile of that time");
}

usp_status usp_history_merge(usp_history *history, uint64_t since, uint64_t until, usp_profile *sum,
                             usp_error *err) {
    bool has_memory = usp_profile_init(sum, NULL, USP_DETAIL_LINES);
    usp_combiner combiner;
    usp_combiner_init(&combiner, sum, true);
    usp_status status =
        has_memory ? add_slices(history, since, until, &combiner, err) : usp_fail_memory(err);
    usp_combiner_deinit(&combiner);
    if (status != USP_OK)
        usp_profile_deinit(sum);
    return status;
}
