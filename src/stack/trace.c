#include "stack/trace.h"

enum {
    MESSAGE_SIZE = 2048,
    MAX_WARNINGS = 256,
};

usp_trace *usp_trace_create(const usp_allocator *allocator, usp_cpu cpu, usp_end end) {
    usp_trace *trace = usp_alloc(allocator, 1, sizeof *trace);
    if (!trace)
        return NULL;
    if (allocator) {
        trace->callers_allocator = *allocator;
        trace->allocator = &trace->callers_allocator;
    }
    trace->cpu = cpu;
    trace->end = end;
    trace->arena.allocator = trace->allocator;
    usp_interner_init(&trace->copies, trace->allocator);
    return trace;
}

void usp_trace_destroy(usp_trace *trace) {
    if (!trace)
        return;
    usp_vector_deinit(trace->allocator, &trace->frames);
    usp_vector_deinit(trace->allocator, &trace->warnings);
    usp_interner_deinit(&trace->copies);
    usp_arena_deinit(&trace->arena);
    usp_free(trace->allocator, usp_lazy_peek(&trace->text));
    usp_allocator allocator = trace->callers_allocator;
    usp_free(trace->allocator ? &allocator : NULL, trace);
}

/* Equal text gets the same pointer. */
static const char *keep_text(usp_trace *trace, const char *text) {
    uint32_t id = 0;
    if (!text)
        return NULL;
    if (usp_interner_add_string(&trace->copies, text, &id))
        return usp_interner_get(&trace->copies, id);
    trace->is_out_of_memory = true;
    return NULL;
}

static const void *keep_struct(usp_trace *trace, const void *original, size_t size) {
    const void *copy = original ? usp_arena_copy(&trace->arena, original, size) : NULL;
    trace->is_out_of_memory |= original && !copy;
    return copy;
}

static void add_call(usp_trace *trace, usp_trace_frame call, const usp_symbol *symbol) {
    call.function = keep_text(trace, symbol->function);
    call.file = keep_text(trace, symbol->file);
    call.line = symbol->line;
    call.column = symbol->column;
    if (symbol->flags & USP_SYMBOL_AMBIGUOUS)
        call.flags |= USP_TRACE_AMBIGUOUS;
    trace->is_out_of_memory |= !usp_vector_push(trace->allocator, &trace->frames, call);
}

void usp_trace_add_frame(usp_trace *trace, usp_trace_frame shared, const usp_symbol *symbols,
                         size_t count) {
    shared.language = keep_text(trace, shared.language);
    shared.module_path = keep_text(trace, shared.module_path);
    shared.frame = keep_struct(trace, shared.frame, sizeof *shared.frame);
    shared.registers = keep_struct(trace, shared.registers, sizeof *shared.registers);
    usp_trace_frame inlined = shared;
    inlined.flags |= USP_TRACE_INLINED;
    for (size_t i = 0; i + 1 < count; i++)
        add_call(trace, inlined, &symbols[i]);
    add_call(trace, shared, count ? &symbols[count - 1] : &(usp_symbol){0});
}

void usp_trace_add_interpreted(usp_trace *trace, size_t frame_index, const char *language,
                               const usp_symbol *symbol) {
    usp_trace_frame call = {.language = keep_text(trace, language),
                            .module_offset = USP_NO_OFFSET,
                            .frame_index = frame_index,
                            .flags = USP_TRACE_INTERPRETED};
    add_call(trace, call, symbol);
}

void usp_trace_add_missing(usp_trace *trace, size_t frame_index, uint32_t flags) {
    usp_trace_frame gap = {.module_offset = USP_NO_OFFSET,
                           .frame_index = frame_index,
                           .flags = flags | USP_TRACE_MISSING};
    add_call(trace, gap, &(usp_symbol){0});
}

void usp_trace_warn(usp_trace *trace, const char *text) {
    size_t count = trace->warnings.count;
    if (count > MAX_WARNINGS)
        return;
    const char *copy =
        keep_text(trace, count < MAX_WARNINGS ? text : "further warnings are left out");
    for (size_t i = 0; i < count; i++)
        if (trace->warnings.items[i] == copy)
            return;
    trace->is_out_of_memory |= !usp_vector_push(trace->allocator, &trace->warnings, copy);
}

void usp_trace_warn_of(usp_trace *trace, const usp_error *problem) {
    char message[MESSAGE_SIZE];
    usp_trace_warn(trace, usp_error_format(problem, message, sizeof message));
}

void usp_trace_warn_of_module(usp_trace *trace, usp_module *module, const usp_problems *problems) {
    for (size_t i = 0; i < problems->count; i++)
        usp_trace_warn_of(trace, problems->items[i].error);
    char remark[USP_LANGUAGE_REMARK_SIZE];
    if (usp_explain_unread_language(module, USP_LANGUAGES_ARE_READ, remark))
        usp_trace_warn(trace, remark);
}

usp_status usp_trace_finish(usp_trace **trace, usp_status status, usp_error *err) {
    if (status == USP_OK && (!*trace || (*trace)->is_out_of_memory))
        status = usp_fail_memory(err);
    if (status != USP_OK) {
        usp_trace_destroy(*trace);
        *trace = NULL;
    }
    return status;
}

size_t usp_trace_frame_count(const usp_trace *trace) {
    return trace->frames.count;
}

const usp_trace_frame *usp_trace_frame_at(const usp_trace *trace, size_t index) {
    return index < trace->frames.count ? &trace->frames.items[index] : NULL;
}

usp_end usp_trace_end_reason(const usp_trace *trace) {
    return trace->end;
}

const char *usp_trace_warning(const usp_trace *trace, size_t index) {
    return index < trace->warnings.count ? trace->warnings.items[index] : NULL;
}
