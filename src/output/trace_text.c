/* A trace as text for people. This is the layout of the named frames in a crash report, which
 * docs/reference/in-process.md describes. */
#include "base/safe_text.h"
#include "machine/arch.h"
#include "module/mapped_file.h"
#include "output/text.h"
#include "stack/end.h"
#include "stack/trace.h"

#include <inttypes.h>

enum {
    SOURCE_LINE_SIZE = 161,
    MOST_ADDRESS_DIGITS = 16,
    /* Of a language's calls, only this many at each end are shown. */
    CALLS_AT_EACH_END = 64,
};

typedef struct writer {
    usp_printer out;
    const usp_trace *trace;
    int address_digits;
    usp_file_cache sources;
    uint64_t previous_pc;
    const usp_trace_frame *previous_interpreted; /* NULL before the first */
    size_t interpreted_seen, interpreted_count;
} writer;

static void put(writer *w, const char *before, const char *text) {
    if (!text || !text[0])
        return;
    usp_put(&w->out, before);
    usp_put_plain(&w->out, text, "");
}

static void put_note(writer *w, const char *before, const char *text) {
    usp_put(&w->out, "      [");
    put(w, before, text);
    usp_put(&w->out, "]\n");
}

/* The line comes without its indentation, and is cut to fit. */
static void find_source_line(usp_bytes source, uint32_t number, usp_safe_text *text) {
    usp_bytes line = {0};
    for (uint32_t i = 0; i < number; i++)
        if (!usp_take_line(&source, &line))
            return;
    while (line.size && (line.data[0] == ' ' || line.data[0] == '\t'))
        line = usp_bytes_clip(line, 1, UINT64_MAX);
    usp_safe_add_bytes(text, line);
    for (char *tab; (tab = strchr(text->data, '\t'));)
        *tab = ' ';
}

static void put_source_line(writer *w, const usp_trace_frame *call) {
    usp_mapped_file *file = NULL;
    if (!w->trace->is_own || !call->file || !call->line ||
        usp_mapped_file_open(&w->sources, call->file, &file, NULL) != USP_OK)
        return;
    char line[SOURCE_LINE_SIZE] = "";
    find_source_line(file->bytes, call->line, &USP_SAFE_TEXT_IN(line));
    usp_mapped_file_release(file);
    if (!line[0])
        return;
    usp_put_format(&w->out, "%*" PRIu32, w->address_digits + 15, call->line);
    put(w, " | ", line);
    usp_put_char(&w->out, '\n');
}

static void put_location(writer *w, const usp_trace_frame *call) {
    put(w, " at ", call->file);
    if (call->file && call->line)
        usp_put_format(&w->out, ":%" PRIu32, call->line);
}

/* A call that has no address of its own shows `kind` in that column. */
static void put_call_without_address(writer *w, const usp_trace_frame *call, const char *kind) {
    usp_put_format(&w->out, "%4" PRIu64 "  %*s", call->frame_index, w->address_digits + 2,
                   kind ? kind : "");
    put(w, "  ", call->function ? call->function : "?");
    put_location(w, call);
    usp_put_char(&w->out, '\n');
}

/* A trace gives equal text the same pointer. */
static bool is_same_line(const usp_trace_frame *a, const usp_trace_frame *b) {
    return a->function == b->function && a->file == b->file && a->line == b->line;
}

static void put_interpreted_call(writer *w, const usp_trace_frame *call) {
    size_t position = w->interpreted_seen++;
    size_t remaining = w->interpreted_count - position;
    if (position < CALLS_AT_EACH_END || remaining <= CALLS_AT_EACH_END) {
        put_call_without_address(w, call, call->language);
        if (!w->previous_interpreted || !is_same_line(w->previous_interpreted, call))
            put_source_line(w, call);
    } else if (position == CALLS_AT_EACH_END) {
        usp_put_format(&w->out, "      [%zu calls", remaining - CALLS_AT_EACH_END);
        put(w, " in ", call->language);
        usp_put(&w->out, " are left out]\n");
    }
    w->previous_interpreted = call;
}

/* The offset stands in for an address that a report does not give. */
static uint64_t shown_address(const usp_trace_frame *call) {
    bool has_only_offset = !call->frame->pc && call->module_offset != USP_NO_OFFSET;
    return has_only_offset ? call->module_offset : call->frame->pc;
}

/* NULL if nothing tells whose code a named call is in. */
static const char *owner_of(const writer *w, const usp_trace_frame *call) {
    if (call->module_path)
        return usp_base_name(call->module_path);
    if (call->language)
        return call->language;
    bool is_from_report = !w->trace->is_own && call->frame->method == USP_METHOD_LISTED;
    return is_from_report ? NULL : "generated code";
}

static void put_function(writer *w, const usp_trace_frame *call) {
    usp_put_format(&w->out, "%4" PRIu64 "  0x%0*" PRIx64 "  ", call->frame_index, w->address_digits,
                   shown_address(call));
    if (call->function) {
        put(w, "", call->function);
        put_location(w, call);
        put(w, " in ", owner_of(w, call));
    } else if (!call->module_path) {
        usp_put(&w->out, "in no module");
        put_location(w, call);
    } else if (call->module_offset == USP_NO_OFFSET) {
        put(w, "? in ", owner_of(w, call));
    } else {
        put(w, "", owner_of(w, call));
        usp_put_format(&w->out, "+0x%" PRIx64, call->module_offset);
        put_location(w, call);
    }
    if (call->frame->method == USP_METHOD_FRAME_POINTER)
        usp_put(&w->out, "  (by frame pointer)");
    if (call->flags & USP_TRACE_DOUBTFUL)
        usp_put(&w->out, "  (doubtful)");
    usp_put_char(&w->out, '\n');
}

/* A recursion's source line is quoted once. */
static void put_compiled_call(writer *w, const usp_trace_frame *call) {
    if (call->flags & USP_TRACE_INLINED)
        put_call_without_address(w, call, "inlined");
    else
        put_function(w, call);
    if (call->frame->pc != w->previous_pc)
        put_source_line(w, call);
    if (!(call->flags & USP_TRACE_INLINED))
        w->previous_pc = call->frame->pc;
}

/* Says what lies between the frames before `next_index` and the first frame among the calls from
 * `position` on: a gap, or the end of an incomplete walk. */
static void put_what_follows(writer *w, size_t position, uint64_t next_index) {
    const usp_trace *trace = w->trace;
    while (position < trace->frames.count && !trace->frames.items[position].frame)
        position++;
    if (position == trace->frames.count) {
        if (trace->end != USP_END_ROOT && trace->end != USP_END_OF_LIST)
            put_note(w, "incomplete: ", usp_end_name(trace->end));
    } else if (trace->frames.items[position].frame_index > next_index) {
        usp_put_format(&w->out, "      [%" PRIu64 " frames are left out]\n",
                       trace->frames.items[position].frame_index - next_index);
    }
}

static void put_trace(writer *w) {
    const usp_trace *trace = w->trace;
    for (size_t i = 0; i < trace->frames.count; i++)
        w->interpreted_count +=
            !trace->frames.items[i].frame && !(trace->frames.items[i].flags & USP_TRACE_MISSING);
    put_what_follows(w, 0, 0);
    for (size_t i = 0; i < trace->frames.count; i++) {
        const usp_trace_frame *call = &trace->frames.items[i];
        if (call->flags == USP_TRACE_MISSING) /* put_what_follows has counted these frames */
            continue;
        if (call->flags & USP_TRACE_MISSING)
            put_note(w, "incomplete: ", usp_stack_end_name(USP_END_LANGUAGE_FRAME));
        else if (!call->frame)
            put_interpreted_call(w, call);
        else
            put_compiled_call(w, call);
        if (call->frame && !(call->flags & USP_TRACE_INLINED))
            put_what_follows(w, i + 1, call->frame_index + 1);
    }
    for (size_t i = 0; i < trace->warnings.count; i++)
        put_note(w, "", trace->warnings.items[i]);
}

/* NULL when memory runs out. */
static char *make_text(const usp_trace *trace) {
    writer w = {.out = usp_printer_to_memory(trace->allocator),
                .trace = trace,
                .address_digits =
                    trace->cpu ? 2 * usp_cpu_word_size(trace->cpu) : MOST_ADDRESS_DIGITS};
    usp_file_cache_init(&w.sources, trace->allocator, false);
    put_trace(&w);
    usp_put_char(&w.out, '\0');
    usp_file_cache_deinit(&w.sources);
    if (!w.out.is_out_of_memory)
        return w.out.text;
    usp_printer_deinit(&w.out);
    return NULL;
}

usp_status usp_trace_text(const usp_trace *trace, const char **text, usp_error *err) {
    usp_lazy *kept = (usp_lazy *)&trace->text;
    *text = usp_lazy_peek(kept);
    if (*text)
        return USP_OK;
    char *made = make_text(trace);
    if (!made)
        return usp_fail_memory(err);
    *text = usp_lazy_publish(kept, made);
    if (*text != made)
        usp_free(trace->allocator, made);
    return USP_OK;
}
