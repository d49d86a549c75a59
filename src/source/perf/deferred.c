#include "source/perf/deferred.h"

static size_t size_of(const usp_perf_stay *stay) {
    return sizeof *stay + stay->samples.capacity * sizeof *stay->samples.items +
           stay->chains.capacity;
}

usp_perf_stay *usp_perf_stays_find(usp_perf_stays *stays, uint32_t tid) {
    const usp_map_value *known = usp_map_find(&stays->by_thread, tid);
    return known ? known->pointer : NULL;
}

usp_perf_stay *usp_perf_stays_add(usp_perf_stays *stays, uint32_t tid, uint64_t cookie) {
    usp_perf_stay *stay = usp_alloc(stays->by_thread.allocator, 1, sizeof *stay);
    usp_map_value *added = stay ? usp_map_insert(&stays->by_thread, tid) : NULL;
    if (!added) {
        usp_free(stays->by_thread.allocator, stay);
        return NULL;
    }
    *stay = (usp_perf_stay){.tid = tid, .cookie = cookie};
    added->pointer = stay;
    stays->size += size_of(stay);
    return stay;
}

static void destroy(usp_perf_stays *stays, usp_perf_stay *stay) {
    stays->size -= size_of(stay);
    usp_vector_deinit(stays->by_thread.allocator, &stay->samples);
    usp_vector_deinit(stays->by_thread.allocator, &stay->chains);
    usp_free(stays->by_thread.allocator, stay);
}

void usp_perf_stays_remove(usp_perf_stays *stays, usp_perf_stay *stay) {
    usp_map_remove(&stays->by_thread, stay->tid);
    destroy(stays, stay);
}

void usp_perf_stays_clear(usp_perf_stays *stays) {
    const usp_allocator *allocator = stays->by_thread.allocator;
    size_t position = 0;
    for (const usp_map_value *known; (known = usp_map_next(&stays->by_thread, &position));)
        destroy(stays, known->pointer);
    usp_map_deinit(&stays->by_thread);
    *stays = (usp_perf_stays){.by_thread.allocator = allocator};
}

static bool append_chain(const usp_allocator *allocator, usp_perf_stay *stay, usp_bytes chain) {
    return usp_vector_append(allocator, &stay->chains, chain.data, chain.size);
}

bool usp_perf_stay_add_sample(usp_perf_stays *stays, usp_perf_stay *stay,
                              usp_perf_waiting_sample sample, usp_bytes kernel_chain) {
    const usp_allocator *allocator = stays->by_thread.allocator;
    sample.kernel_chain_start = stay->chains.count;
    sample.kernel_chain_size = kernel_chain.size;
    stays->size -= size_of(stay);
    bool is_added = append_chain(allocator, stay, kernel_chain) &&
                    usp_vector_push(allocator, &stay->samples, sample);
    stays->size += size_of(stay);
    return is_added;
}

bool usp_perf_stay_keep_user_chain(usp_perf_stays *stays, usp_perf_stay *stay, usp_bytes chain) {
    const usp_allocator *allocator = stays->by_thread.allocator;
    stays->size -= size_of(stay);
    usp_vector_deinit(allocator, &stay->samples);
    usp_vector_deinit(allocator, &stay->chains);
    stay->has_user_chain = append_chain(allocator, stay, chain);
    stays->size += size_of(stay);
    return stay->has_user_chain;
}
