#include "symbol/batch.h"

#include "base/map.h"
#include "base/sorted.h"
#include "module/module_symbols.h"
#include "os/shares.h"
#include "os/thread.h"
#include "os/workers.h"
#include "symbol/demangle.h"
#include "symbol/source.h"
#include "symbol/trail.h"

enum {
    CHUNK_SIZE = 64,
    WORTH_A_THREAD = 256,
    MAX_REMEMBERED_LOOKUPS = 1 << 17, /* after this many, the demangled names are forgotten */
    PREFETCH_DISTANCE = 4,
};

typedef struct result {
    uint32_t first;
    uint16_t count;
    uint8_t worker;
} result;

typedef struct worker {
    usp_symbol_query query;
    usp_symbol_trail *trail; /* NULL until there are look-ups to share it */
    usp_map readable_names;  /* by the address of the mangled name */
    const char *latest_name, *latest_readable_name;
    USP_VECTOR(usp_symbol) symbols;
    char apart_from_next[USP_CACHE_LINE];
} worker;

struct usp_symbol_batch {
    const usp_allocator *allocator;
    bool demangles, has_run, is_open;
    size_t remembered_lookups;
    usp_task opening; /* uses the first worker */
    const uint64_t *offsets;
    USP_VECTOR(uint64_t) order; /* the low half of each offset, above its index */
    USP_VECTOR(result) results;
    size_t worker_count;
    worker workers[];
};

usp_symbol_batch *usp_symbol_batch_create(usp_module *module, uint32_t flags, bool wants_scopes) {
    const usp_allocator *allocator = usp_module_allocator(module);
    size_t worker_count = flags & USP_SYMBOLIZER_PARALLEL ? usp_worker_count() : 1;
    usp_symbol_batch *batch =
        usp_alloc(allocator, 1, sizeof *batch + worker_count * sizeof *batch->workers);
    if (!batch)
        return NULL;
    batch->allocator = allocator;
    batch->demangles = !(flags & USP_SYMBOLIZER_NO_DEMANGLING);
    batch->worker_count = worker_count;
    usp_symbol_query query = usp_symbol_query_with_flags(flags, allocator);
    query.module = module;
    query.wants_scopes = wants_scopes;
    query.keeps_text = true;
    for (size_t i = 0; i < worker_count; i++)
        batch->workers[i] = (worker){query, .readable_names.allocator = allocator};
    return batch;
}

void usp_symbol_batch_destroy(usp_symbol_batch *batch) {
    if (!batch)
        return;
    usp_task_await(&batch->opening);
    for (worker *w = batch->workers; w < batch->workers + batch->worker_count; w++) {
        usp_symbol_query_deinit(&w->query);
        usp_symbol_trail_destroy(w->trail, batch->allocator);
        usp_map_deinit(&w->readable_names);
        usp_vector_deinit(batch->allocator, &w->symbols);
    }
    usp_vector_deinit(batch->allocator, &batch->order);
    usp_vector_deinit(batch->allocator, &batch->results);
    usp_free(batch->allocator, batch);
}

static bool demangle(worker *w, const char **name) {
    if (*name != w->latest_name) {
        usp_map_value *readable = usp_map_insert(&w->readable_names, (uintptr_t)*name);
        if (!readable)
            return false;
        if (!readable->pointer)
            readable->pointer =
                (void *)usp_demangle(*name, w->query.wants_parameters, &w->query.text);
        w->latest_name = *name;
        w->latest_readable_name = readable->pointer;
    }
    *name = w->latest_readable_name;
    return true;
}

static bool answer(usp_symbol_batch *batch, worker *w, size_t index) {
    w->query.offset = batch->offsets[index];
    if (!(w->trail ? usp_symbol_trail_run(w->trail, &w->query) : usp_symbol_query_run(&w->query)) ||
        w->symbols.count > UINT32_MAX)
        return false;
    size_t count = (size_t)usp_min(w->query.symbols.count, UINT16_MAX);
    batch->results.items[index] =
        (result){(uint32_t)w->symbols.count, (uint16_t)count, (uint8_t)(w - batch->workers)};
    for (size_t i = 0; i < count; i++) {
        usp_symbol symbol = w->query.symbols.items[i];
        if ((batch->demangles && symbol.function && !demangle(w, &symbol.function)) ||
            !usp_vector_push(batch->allocator, &w->symbols, symbol))
            return false;
    }
    return true;
}

static bool answer_chunk(void *context, size_t worker_number, size_t chunk) {
    usp_symbol_batch *batch = context;
    worker *w = &batch->workers[worker_number];
    if (!w->trail && batch->order.count > 1) {
        w->trail = usp_symbol_trail_create(batch->allocator);
        if (!w->trail)
            return false;
    }
    size_t end = (size_t)usp_min((chunk + 1) * CHUNK_SIZE, batch->order.count);
    for (size_t i = chunk * CHUNK_SIZE; i < end; i++) {
        if (i + PREFETCH_DISTANCE < batch->order.count) {
            uint32_t later = (uint32_t)batch->order.items[i + PREFETCH_DISTANCE];
            __builtin_prefetch(&batch->offsets[later]);
            __builtin_prefetch(&batch->results.items[later], 1);
        }
        if (!answer(batch, w, (uint32_t)batch->order.items[i]))
            return false;
    }
    return true;
}

static void start_run(usp_symbol_batch *batch, size_t count) {
    bool forgets = batch->remembered_lookups > MAX_REMEMBERED_LOOKUPS;
    batch->remembered_lookups = (forgets ? 0 : batch->remembered_lookups) + count;
    for (worker *w = batch->workers; w < batch->workers + batch->worker_count; w++) {
        w->symbols.count = 0;
        if (forgets) {
            usp_arena_clear(&w->query.text);
            usp_map_deinit(&w->readable_names);
            w->latest_name = NULL;
            /* The trail's answer may point into the text that was just cleared. */
            usp_symbol_trail_destroy(w->trail, batch->allocator);
            w->trail = NULL;
        }
    }
    batch->workers[0].query.is_glance = count == 1 && !batch->has_run;
    batch->has_run = true;
}

/* One look-up opens the module's files, which all workers would otherwise do. If it fails, so will
 * the run. */
static void open_files(void *argument) {
    usp_symbol_query *query = argument;
    if (usp_symbol_query_run(query))
        usp_module_symbol_table(query->module);
}

void usp_symbol_batch_expect_many(usp_symbol_batch *batch, uint64_t offset) {
    if (batch->is_open || batch->worker_count == 1)
        return;
    batch->is_open = batch->has_run = true;
    worker *first = batch->workers;
    first->query.offset = offset;
    first->query.is_glance = false;
    /* This look-up replaces the answer that the trail would go on from. */
    usp_symbol_trail_destroy(first->trail, batch->allocator);
    first->trail = NULL;
    usp_task_start(&batch->opening, open_files, &first->query);
}

static bool put_in_order(usp_symbol_batch *batch, const uint64_t *offsets, size_t count) {
    if ((uint64_t)count >> 32 || !usp_vector_reserve(batch->allocator, &batch->order, count) ||
        !usp_vector_reserve(batch->allocator, &batch->results, count))
        return false;
    batch->offsets = offsets;
    batch->order.count = batch->results.count = count;
    for (size_t i = 0; i < count; i++)
        batch->order.items[i] = offsets[i] << 32 | i;
    return usp_sort_by_high_half(batch->allocator, batch->order.items, count);
}

bool usp_symbol_batch_run(usp_symbol_batch *batch, const uint64_t *offsets, size_t count) {
    size_t worker_count = (size_t)usp_min(batch->worker_count, usp_max(count / WORTH_A_THREAD, 1));
    if (worker_count > 1)
        usp_symbol_batch_expect_many(batch, offsets[0]);
    bool has_memory = put_in_order(batch, offsets, count);
    usp_task_await(&batch->opening);
    if (!has_memory)
        return false;
    start_run(batch, count);
    return usp_share_pieces((count + CHUNK_SIZE - 1) / CHUNK_SIZE, worker_count, answer_chunk,
                            batch);
}

const usp_symbol *usp_symbol_batch_result(const usp_symbol_batch *batch, size_t index,
                                          size_t *count) {
    const result *found = &batch->results.items[index];
    *count = found->count;
    return found->count ? &batch->workers[found->worker].symbols.items[found->first] : NULL;
}

/* `text` may be NULL, or shorter than that many cache lines: prefetching never faults. */
static inline void prefetch_text(const char *text, size_t line_count) {
    for (size_t i = 0; i < line_count; i++)
        __builtin_prefetch((const void *)((uintptr_t)text + i * USP_CACHE_LINE));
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
        prefetch_text(symbols[i].function, 3);
        prefetch_text(symbols[i].file, 2);
    }
}
