#include "stack/lookahead.h"

#include "base/bytes.h"
#include "module/context.h"

enum { BATCH_SIZE = 128 };

usp_status usp_lookahead_init(usp_lookahead *ahead, usp_context *context, uint32_t flags,
                              usp_error *err) {
    *ahead = (usp_lookahead){.allocator = context->allocator};
    for (size_t i = 0; i < USP_LOOKAHEAD_BATCHES; i++)
        ahead->batches[i].answers.allocator = context->allocator;
    usp_background_init(&ahead->background, true);
    usp_symbolizer_options options = {.size = sizeof options, .flags = flags};
    USP_TRY(usp_symbolizer_create(context, &options, &ahead->background_symbolizer, err));
    return usp_symbolizer_create(context, &options, &ahead->own_symbolizer, err);
}

void usp_lookahead_deinit(usp_lookahead *ahead) {
    usp_background_deinit(&ahead->background);
    for (size_t i = 0; i < USP_LOOKAHEAD_BATCHES; i++)
        usp_arena_deinit(&ahead->batches[i].answers);
    usp_symbolizer_destroy(ahead->background_symbolizer);
    usp_symbolizer_destroy(ahead->own_symbolizer);
    usp_vector_deinit(ahead->allocator, &ahead->items);
}

static bool copy_text(usp_arena *arena, const char **text) {
    return !*text || (*text = usp_arena_copy(arena, *text, strlen(*text)));
}

bool usp_keep_symbol_text(usp_symbol *symbol, usp_arena *arena) {
    symbol->compile_unit = NULL;
    return copy_text(arena, &symbol->function) && copy_text(arena, &symbol->file);
}

static void look_up(usp_lookahead_batch *batch, usp_looked_up *item) {
    size_t count = 0;
    if (usp_symbolizer_lookup(batch->symbolizer, item->module, item->place, &count, NULL) != USP_OK)
        return;
    usp_symbol *symbols = usp_arena_alloc(&batch->answers, count, sizeof *symbols);
    for (size_t i = 0; symbols && i < count; i++) {
        symbols[i] = *usp_symbolizer_result(batch->symbolizer, i);
        if (!usp_keep_symbol_text(&symbols[i], &batch->answers))
            return;
    }
    item->symbols = symbols;
    item->count = count;
}

static void run_batch(void *argument) {
    usp_lookahead_batch *batch = argument;
    usp_arena_clear(&batch->answers);
    for (size_t i = 0; i < batch->count; i++)
        if (batch->items[i].module)
            look_up(batch, &batch->items[i]);
}

static usp_lookahead_batch *batch_of(usp_lookahead *ahead, size_t index) {
    return &ahead->batches[index / BATCH_SIZE % USP_LOOKAHEAD_BATCHES];
}

static void start_batches(usp_lookahead *ahead) {
    size_t end = (size_t)usp_min(ahead->taken_count + (size_t)USP_LOOKAHEAD_BATCHES * BATCH_SIZE,
                                 ahead->items.count);
    for (; ahead->started_count < end; ahead->started_count += BATCH_SIZE) {
        usp_lookahead_batch *batch = batch_of(ahead, ahead->started_count);
        batch->symbolizer = ahead->background_symbolizer;
        batch->items = &ahead->items.items[ahead->started_count];
        batch->count = (size_t)usp_min(end - ahead->started_count, BATCH_SIZE);
        usp_background_add(&ahead->background, &batch->job, run_batch, batch);
    }
}

/* The furthest batches are the least likely to need the unit that the other thread is reading. */
static void work_until_answered(usp_lookahead *ahead) {
    const usp_job *wanted = &batch_of(ahead, ahead->taken_count)->job;
    size_t end = ahead->started_count;
    for (; end > ahead->taken_count && usp_background_is_pending(&ahead->background, wanted);
         end -= BATCH_SIZE) {
        usp_lookahead_batch *batch = batch_of(ahead, end - BATCH_SIZE);
        if (usp_background_take_back(&ahead->background, &batch->job)) {
            batch->symbolizer = ahead->own_symbolizer;
            run_batch(batch);
        }
    }
    usp_background_await(&ahead->background, wanted);
}

const usp_looked_up *usp_lookahead_take(usp_lookahead *ahead) {
    if (ahead->taken_count % BATCH_SIZE == 0) {
        start_batches(ahead);
        work_until_answered(ahead);
    }
    return &ahead->items.items[ahead->taken_count++];
}
