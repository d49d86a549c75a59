#include "source/perf/counters.h"

enum { MAX_THREADS = 1 << 18, MAX_TOTALS = 1 << 22 };

/* NULL when memory runs out. */
static usp_map *totals_of(usp_perf_counters *counters, uint32_t tid) {
    const usp_map_value *known = usp_map_find(&counters->by_thread, tid);
    if (known)
        return known->pointer;
    const usp_allocator *allocator = counters->by_thread.allocator;
    usp_map *totals = usp_alloc(allocator, 1, sizeof *totals);
    usp_map_value *added = totals ? usp_map_insert(&counters->by_thread, tid) : NULL;
    if (!added) {
        usp_free(allocator, totals);
        return NULL;
    }
    totals->allocator = allocator;
    added->pointer = totals;
    return totals;
}

usp_status usp_perf_counters_advance(usp_perf_counters *counters, uint32_t tid,
                                     usp_perf_count count, uint64_t *increase, usp_error *err) {
    if (counters->by_thread.count > MAX_THREADS || counters->count > MAX_TOTALS)
        return usp_fail(err, USP_E_LIMIT, "the recording reads too many counters at once");
    usp_map *totals = totals_of(counters, tid);
    usp_map_value *total = totals ? usp_map_find(totals, count.id) : NULL;
    if (totals && !total) {
        total = usp_map_insert(totals, count.id);
        counters->count += total != NULL;
    }
    if (!total)
        return usp_fail_memory(err);
    /* A total that has fallen was damaged, or is another thread's, so its increase is unknown. */
    *increase = count.total - usp_min(total->number, count.total);
    total->number = count.total;
    return USP_OK;
}

static void destroy_totals(usp_perf_counters *counters, usp_map *totals) {
    usp_map_deinit(totals);
    usp_free(counters->by_thread.allocator, totals);
}

void usp_perf_counters_forget_thread(usp_perf_counters *counters, uint32_t tid) {
    const usp_map_value *known = usp_map_find(&counters->by_thread, tid);
    if (!known || tid == USP_PERF_NO_ID)
        return;
    usp_map *totals = known->pointer;
    counters->count -= totals->count;
    destroy_totals(counters, totals);
    usp_map_remove(&counters->by_thread, tid);
}

void usp_perf_counters_deinit(usp_perf_counters *counters) {
    size_t position = 0;
    for (const usp_map_value *known; (known = usp_map_next(&counters->by_thread, &position));)
        destroy_totals(counters, known->pointer);
    usp_map_deinit(&counters->by_thread);
}
