#include "symbol/batch.h"

#include "base/map.h"
#include "base/sorted.h"
#include "symbol/demangle.h"
#include "symbol/source.h"

enum {
    WORKER_COUNT = 2,
    CHUNK_SIZE = 64,
    WORTH_A_THREAD = 512,
    MAX_REMEMBERED_LOOKUPS = 1 << 17, /* whose names are kept from one run to the next */
    CACHE_LINE_SIZE = 64,
    PREFETCH_DISTANCE = 4,
};

typedef struct request {
    uint64_t offset;
    size_t index;
} request;

typedef struct result {
    uint32_t first;
    uint16_t count;
    uint8_t worker;
} result;

typedef struct worker {
    usp_symbol_batch *batch;
    usp_symbol_query query;
    usp_map readable_names; /* by the address of the mangled name */
    USP_VECTOR(usp_symbol) symbols;
    bool is_out_of_memory;
    char apart_from_next[CACHE_LINE_SIZE];
} worker;

struct usp_symbol_batch {
    const usp_allocator *allocator;
    bool demangles, has_run;
    size_t remembered_lookups;
    USP_VECTOR(request) requests;
    USP_VECTOR(result) results;
    size_t chunk_count;
    atomic_size_t chunks_taken;
    worker workers[WORKER_COUNT];
};

usp_symbol_batch *usp_symbol_batch_create(usp_module *module, uint32_t flags,
                                          bool wants_linker_names) {
    const usp_allocator *allocator = usp_module_allocator(module);
    usp_symbol_batch *batch = usp_alloc(allocator, 1, sizeof *batch);
    if (!batch)
        return NULL;
    batch->allocator = allocator;
    batch->demangles = !(flags & USP_SYMBOLIZER_NO_DEMANGLING);
    usp_symbol_query query = usp_symbol_query_with_flags(flags, allocator);
    query.module = module;
    query.wants_linker_names = wants_linker_names;
    query.keeps_text = true;
    for (size_t i = 0; i < WORKER_COUNT; i++)
        batch->workers[i] = (worker){batch, query, .readable_names.allocator = allocator};
    return batch;
}

void usp_symbol_batch_destroy(usp_symbol_batch *batch) {
    if (!batch)
        return;
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        usp_symbol_query_deinit(&batch->workers[i].query);
        usp_map_deinit(&batch->workers[i].readable_names);
        usp_vector_deinit(batch->allocator, &batch->workers[i].symbols);
    }
    usp_vector_deinit(batch->allocator, &batch->requests);
    usp_vector_deinit(batch->allocator, &batch->results);
    usp_free(batch->allocator, batch);
}

static bool demangle(worker *w, const char **name) {
    usp_map_value *readable = usp_map_insert(&w->readable_names, (uintptr_t)*name);
    if (!readable)
        return false;
    if (!readable->pointer)
        readable->pointer = (void *)usp_demangle(*name, w->query.wants_parameters, &w->query.text);
    *name = readable->pointer;
    return true;
}

static bool answer(worker *w, const request *asked) {
    usp_symbol_batch *batch = w->batch;
    w->query.offset = asked->offset;
    if (!usp_symbol_query_run(&w->query) || w->symbols.count > UINT32_MAX)
        return false;
    size_t count = (size_t)usp_min(w->query.symbols.count, UINT16_MAX);
    batch->results.items[asked->index] =
        (result){(uint32_t)w->symbols.count, (uint16_t)count, (uint8_t)(w - batch->workers)};
    for (size_t i = 0; i < count; i++) {
        usp_symbol symbol = w->query.symbols.items[i];
        if ((batch->demangles && symbol.function && !demangle(w, &symbol.function)) ||
            !usp_vector_push(batch->allocator, &w->symbols, symbol))
            return false;
    }
    return true;
}

/* The workers start at opposite ends, so that they need the same indexes only where they meet. */
static void work(void *argument) {
    worker *w = argument;
    usp_symbol_batch *batch = w->batch;
    for (size_t done = 0; atomic_fetch_add(&batch->chunks_taken, 1) < batch->chunk_count; done++) {
        size_t chunk = w == batch->workers ? done : batch->chunk_count - 1 - done;
        size_t end = (size_t)usp_min((chunk + 1) * CHUNK_SIZE, batch->requests.count);
        for (size_t i = chunk * CHUNK_SIZE; i < end && !w->is_out_of_memory; i++)
            w->is_out_of_memory = !answer(w, &batch->requests.items[i]);
    }
}

static void start_run(usp_symbol_batch *batch, size_t count) {
    bool forgets = batch->remembered_lookups > MAX_REMEMBERED_LOOKUPS;
    batch->remembered_lookups = (forgets ? 0 : batch->remembered_lookups) + count;
    batch->chunk_count = (count + CHUNK_SIZE - 1) / CHUNK_SIZE;
    batch->chunks_taken = 0;
    for (worker *w = batch->workers; w < batch->workers + WORKER_COUNT; w++) {
        w->symbols.count = 0;
        w->is_out_of_memory = false;
        if (forgets) {
            usp_arena_clear(&w->query.text);
            usp_map_deinit(&w->readable_names);
            w->readable_names = (usp_map){.allocator = batch->allocator};
        }
    }
}

bool usp_symbol_batch_run(usp_symbol_batch *batch, const uint64_t *offsets, size_t count) {
    if (!usp_vector_reserve(batch->allocator, &batch->requests, count) ||
        !usp_vector_reserve(batch->allocator, &batch->results, count))
        return false;
    batch->requests.count = batch->results.count = count;
    for (size_t i = 0; i < count; i++)
        batch->requests.items[i] = (request){offsets[i], i};
    if (!usp_vector_sort(batch->allocator, &batch->requests))
        return false;
    start_run(batch, count);
    worker *first = &batch->workers[0];
    worker *second = &batch->workers[1];
    if (count < WORTH_A_THREAD) {
        first->query.is_glance = count == 1 && batch->remembered_lookups == 1 && !batch->has_run;
        batch->has_run = true;
        work(first);
        first->query.is_glance = false;
        return !first->is_out_of_memory;
    }
    /* One look-up opens the module's files, which both workers would otherwise do. */
    if (!answer(first, &batch->requests.items[count / 2]))
        return false;
    usp_run_in_parallel(work, first, second);
    return !first->is_out_of_memory && !second->is_out_of_memory;
}

const usp_symbol *usp_symbol_batch_result(const usp_symbol_batch *batch, size_t index,
                                          size_t *count) {
    const result *found = &batch->results.items[index];
    *count = found->count;
    return found->count ? &batch->workers[found->worker].symbols.items[found->first] : NULL;
}

void usp_symbol_batch_prefetch(const usp_symbol_batch *batch, size_t index) {
    if (index + 2 * (size_t)PREFETCH_DISTANCE >= batch->results.count)
        return;
    size_t count = 0;
    const usp_symbol *symbols =
        usp_symbol_batch_result(batch, index + 2 * (size_t)PREFETCH_DISTANCE, &count);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&symbols[i]);
    symbols = usp_symbol_batch_result(batch, index + PREFETCH_DISTANCE, &count);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(symbols[i].function);
        __builtin_prefetch(symbols[i].file);
    }
}
