/* Names, lines and inlined calls from a Breakpad symbol file. A function's records are parsed when
 * it is first asked about. Line records, our spans of group 0, give the innermost position. Each
 * further group has the INLINE records of one depth, which give the position of a call in its
 * caller. */
#include "module/binary_breakpad.h"
#include "symbol/source.h"
#include "symbol/spans.h"

/* File numbers that no FILE record has. */
#define NO_FILE UINT32_MAX
#define CALLERS_FILE (UINT32_MAX - 1) /* marks the older layout, which names no call's file */

typedef struct symbols {
    const usp_sym_index *index; /* NULL if the module has no such file */
    usp_lazy *bodies;           /* the spans of each function */
    size_t body_count;
} symbols;

static bool init_symbols(void *storage, usp_module *module) {
    symbols *self = storage;
    const usp_binary *file = usp_module_file(module, USP_ROLE_BREAKPAD);
    if (!file)
        return true;
    self->index = usp_binary_breakpad_index(file);
    if (!self->index)
        return false;
    self->body_count = self->index->functions.count;
    self->bodies = usp_alloc(usp_module_allocator(module), self->body_count, sizeof(usp_lazy));
    return self->bodies != NULL;
}

static void deinit_symbols(void *storage, const usp_allocator *allocator) {
    symbols *self = storage;
    usp_slots_destroy(self->bodies, self->body_count, allocator);
}

typedef struct body_reader {
    const usp_allocator *allocator;
    const usp_sym_place *function;
    usp_span_list spans;
} body_reader;

/* Keeps the part that lies within the function. */
static bool add_span(body_reader *r, uint32_t depth, uint64_t start, uint64_t end, usp_span span) {
    start = usp_max(start, r->function->key);
    end = usp_min(end, r->function->end);
    uint64_t key = usp_span_key(depth, (uint32_t)(start - r->function->key));
    span.end = (uint32_t)(end - r->function->key);
    return start >= end || usp_vector_push(r->allocator, &r->spans, (usp_listed_span){key, span});
}

static bool add_line(body_reader *r, usp_bytes fields) {
    usp_sym_line line;
    return !usp_sym_parse_line(fields, &line) ||
           add_span(r, 0, line.start, line.end, (usp_span){.file = line.file, .line = line.line});
}

static bool add_inline(body_reader *r, usp_bytes fields) {
    usp_sym_inline call;
    if (!usp_sym_parse_inline(fields, &call) || call.depth >= USP_MAX_INLINE_DEPTH)
        return true;
    usp_span span = {.callee = call.origin,
                     .file = call.has_call_file ? call.call_file : CALLERS_FILE,
                     .line = call.call_line};
    for (uint64_t start = 0, end = 0; usp_sym_take_range(&call.ranges, &start, &end);)
        if (!add_span(r, call.depth + 1, start, end, span))
            return false;
    return true;
}

static const usp_spans *body_of(const symbols *self, const usp_sym_place *function,
                                const usp_allocator *allocator) {
    usp_lazy *slot = &self->bodies[function - self->index->functions.items];
    const usp_spans *known = usp_lazy_peek(slot);
    if (known)
        return known;
    body_reader r = {.allocator = allocator, .function = function};
    usp_bytes text;
    usp_sym_fields(self->index, function, &text);
    bool has_memory = true;
    for (usp_bytes line; has_memory && usp_take_line(&text, &line);) {
        usp_sym_kind kind = usp_sym_take_kind(&line);
        if (kind == USP_SYM_FUNC || kind == USP_SYM_PUBLIC || kind == USP_SYM_CFI_INIT)
            break;
        if (kind == USP_SYM_OTHER)
            has_memory = add_line(&r, line);
        else if (kind == USP_SYM_INLINE)
            has_memory = add_inline(&r, line);
    }
    const usp_spans *body = has_memory ? usp_spans_publish(slot, &r.spans, allocator) : NULL;
    usp_vector_deinit(allocator, &r.spans);
    return body;
}

/* Empty text becomes NULL. False when memory runs out. */
static bool copy_text(usp_symbol_query *query, usp_bytes text, const char **copy) {
    *copy = text.size ? usp_arena_copy(&query->text, text.data, text.size) : NULL;
    return *copy || text.size == 0;
}

/* One function of the answer, inlined or not. */
typedef struct frame {
    usp_bytes name;
    uint32_t own_file; /* where it is defined, as far as the older layout tells */
} frame;

static frame frame_of_call(const usp_sym_index *index, const usp_span *call) {
    frame callee = {usp_sym_find_numbered(index, &index->origins, call->callee), NO_FILE};
    if (call->file == CALLERS_FILE && !usp_sym_take_decimal(&callee.name, &callee.own_file))
        callee.own_file = NO_FILE;
    return callee;
}

/* An INLINE record must name a file, so writers make one up where they know none. */
static usp_bytes name_of_file(const usp_sym_index *index, uint32_t number) {
    static const char placeholder[] = "<name omitted>";
    usp_bytes name = usp_sym_find_numbered(index, &index->files, number);
    return usp_bytes_start_with(name, placeholder, sizeof placeholder - 1) ? (usp_bytes){0} : name;
}

/* `position` may be NULL. */
static bool add_frame(usp_symbol_query *query, const usp_sym_index *index, frame function,
                      const usp_span *position, usp_symbol symbol) {
    if (position && query->wants_lines) {
        uint32_t file = position->file == CALLERS_FILE ? function.own_file : position->file;
        symbol.line = position->line;
        if (!copy_text(query, name_of_file(index, file), &symbol.file))
            return false;
    }
    return copy_text(query, function.name, &symbol.function) && usp_symbol_query_add(query, symbol);
}

static bool add_frames(usp_symbol_query *query, const usp_sym_index *index, const usp_spans *body,
                       frame outer, usp_symbol symbol) {
    uint32_t offset = (uint32_t)(query->offset - symbol.function_offset);
    uint32_t valid_until = UINT32_MAX;
    const usp_span *calls[USP_MAX_INLINE_DEPTH];
    uint32_t depth = 0;
    while (depth < USP_MAX_INLINE_DEPTH &&
           (calls[depth] = usp_spans_find(body, depth + 1, offset, &valid_until)))
        depth++;
    const usp_span *position = usp_spans_find(body, 0, offset, &valid_until);
    if (valid_until != UINT32_MAX)
        usp_symbol_query_limit(query, symbol.function_offset + valid_until);

    usp_symbol inlined = {.function_offset = USP_NO_OFFSET, .flags = USP_SYMBOL_INLINED};
    while (depth-- > 0) {
        if (query->wants_inlines &&
            !add_frame(query, index, frame_of_call(index, calls[depth]), position, inlined))
            return false;
        position = calls[depth];
    }
    const usp_span *first_line = usp_spans_find(body, 0, 0, &valid_until);
    if (first_line)
        outer.own_file = first_line->file;
    return add_frame(query, index, outer, position, symbol);
}

bool usp_breakpad_symbols(usp_symbol_query *query) {
    static const usp_index_type type = {sizeof(symbols), init_symbols, deinit_symbols};
    const symbols *self = usp_module_index(query->module, &type);
    if (!self || !self->index)
        return self != NULL;
    usp_sym_match match = usp_sym_find_function(self->index, query->offset);
    usp_symbol_query_limit(query, match.valid_until);
    if (!match.place)
        return true;

    frame outer = {match.function.name, NO_FILE};
    usp_symbol symbol = {.function_offset = match.function.start,
                         .flags = match.function.is_folded ? USP_SYMBOL_AMBIGUOUS : 0};
    if (match.kind == USP_SYM_PUBLIC || !(query->wants_lines || query->wants_inlines))
        return add_frame(query, self->index, outer, NULL, symbol);
    const usp_spans *body = body_of(self, match.place, usp_module_allocator(query->module));
    return body && add_frames(query, self->index, body, outer, symbol);
}
