#include "symbol/dwarf/functions.h"

#include "base/trim.h"
#include "format/dwarf/entries.h"

enum { MAX_SCOPE_DEPTH = 1024 }; /* deeper scopes of a function are passed over */

/* One pass over some of a unit's entries. */
typedef struct pass {
    usp_dwarf_file *file;
    uint64_t start;
    usp_dwarf_reader reader;
    usp_dwarf_range_sink sink;
} pass;

/* The pass finds no entries if the file's allowance is spent. */
static pass start_pass(const usp_dwarf_open_unit *unit, uint64_t start, usp_range_index *ranges) {
    usp_dwarf_file *file = unit->file;
    pass p = {file,
              start,
              usp_dwarf_reader_at(&unit->unit, unit->table, start),
              {ranges, file->owner->allocator, .budget = usp_allowance_left(&file->allowance)}};
    if (!usp_dwarf_file_may_read(file))
        p.reader.cursor.size = p.reader.cursor.pos;
    return p;
}

/* Charges a pass to the file's allowance, and notes any damage that it met. Only the pass whose
 * result was published is charged. */
static void account_for(const pass *p) {
    const usp_cursor *c = &p->reader.cursor;
    uint64_t end = usp_max(c->failure ? c->failed_at : c->pos, p->start);
    usp_allowance_spend(&p->file->allowance, end - p->start + p->sink.cost);
    if (usp_dwarf_file_may_read(p->file) && c->failure)
        usp_dwarf_file_note_damage(p->file, c->failed_at, c->failure);
}

/* The tree's shape does not matter here, so the entries are read as a flat list. */
static bool find_functions(usp_dwarf_functions *functions, pass *p, bool must_be_all) {
    const usp_allocator *allocator = p->sink.allocator;
    usp_dwarf_reader *reader = &p->reader;
    functions->is_complete = true;
    usp_dwarf_strides strides;
    usp_dwarf_strides_init(&strides, reader->table, !must_be_all);
    while (usp_dwarf_stride_over_entries(reader, &strides)) {
        usp_dwarf_function function = {.entry = reader->cursor.pos};
        const usp_dwarf_abbreviation *abbreviation = usp_dwarf_start_entry(reader);
        if (!abbreviation)
            continue;
        bool has_code = abbreviation->has_code && abbreviation->kind == USP_DWARF_FUNCTION;
        bool may_jump =
            !must_be_all && abbreviation->has_sibling && abbreviation->kind != USP_DWARF_NAMESPACE;
        if (!has_code) {
            if (!may_jump)
                usp_dwarf_skip_attributes(reader, abbreviation);
            else if (usp_dwarf_skip_to_sibling(reader, abbreviation))
                functions->is_complete = false;
            continue;
        }
        usp_dwarf_entry entry;
        if (!usp_dwarf_read_attributes(reader, abbreviation, &entry))
            break;
        if (usp_dwarf_add_ranges(&p->sink, reader->unit, &entry, (uint32_t)functions->list.count) &&
            !usp_vector_push(allocator, &functions->list, function))
            return false;
        if (may_jump && usp_dwarf_jump_to_sibling(reader, &entry))
            functions->is_complete = false;
    }
    return !p->sink.is_out_of_memory && usp_range_index_finish(&functions->ranges, allocator);
}

const usp_dwarf_functions *usp_dwarf_functions_of(usp_dwarf_open_unit *unit, bool must_be_all) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_lazy *slot = must_be_all ? &unit->all_functions : &unit->outer_functions;
    usp_dwarf_functions *published = usp_lazy_peek(slot);
    if (published)
        return published;
    usp_dwarf_functions *functions = usp_alloc(allocator, 1, sizeof *functions);
    if (!functions)
        return NULL;
    pass p = start_pass(unit, unit->unit.root_offset, &functions->ranges);
    if (find_functions(functions, &p, must_be_all))
        published = usp_lazy_publish(slot, functions);
    if (published == functions)
        account_for(&p);
    else
        usp_dwarf_functions_destroy(functions, allocator);
    return published;
}

typedef struct call_finder {
    pass pass; /* from the function's entry */
    USP_VECTOR(usp_dwarf_call) calls;
} call_finder;

/* Reads a scope's attributes. If it is an inlined call, it becomes `*caller` for what it holds. */
static bool enter_scope(call_finder *finder, const usp_dwarf_abbreviation *abbreviation,
                        uint32_t position, uint32_t *caller) {
    if (abbreviation->kind != USP_DWARF_INLINED_CALL) {
        usp_dwarf_skip_attributes(&finder->pass.reader, abbreviation);
        return true;
    }
    usp_dwarf_entry entry;
    if (!usp_dwarf_read_attributes(&finder->pass.reader, abbreviation, &entry))
        return true;
    usp_dwarf_call call = {position, *caller};
    *caller = (uint32_t)finder->calls.count;
    usp_dwarf_add_ranges(&finder->pass.sink, finder->pass.reader.unit, &entry, *caller);
    return usp_vector_push(finder->pass.sink.allocator, &finder->calls, call);
}

static bool find_calls(call_finder *finder) {
    usp_dwarf_reader *reader = &finder->pass.reader;
    if (!usp_vector_push(finder->pass.sink.allocator, &finder->calls, (usp_dwarf_call){0}))
        return false;
    const usp_dwarf_abbreviation *abbreviation = usp_dwarf_start_entry(reader);
    if (!abbreviation || !abbreviation->has_children)
        return true;
    usp_dwarf_skip_attributes(reader, abbreviation);

    uint32_t callers[MAX_SCOPE_DEPTH];
    callers[0] = 0;
    for (size_t depth = 1; depth > 0;) {
        uint64_t position = reader->cursor.pos - finder->pass.start;
        abbreviation = usp_dwarf_start_entry(reader);
        if (!abbreviation || position > UINT32_MAX) {
            depth--;
            continue;
        }
        bool is_scope =
            abbreviation->kind == USP_DWARF_INLINED_CALL || abbreviation->kind == USP_DWARF_BLOCK;
        if (!is_scope || depth == MAX_SCOPE_DEPTH) {
            usp_dwarf_skip_tree(reader, abbreviation);
            continue;
        }
        callers[depth] = callers[depth - 1];
        if (!enter_scope(finder, abbreviation, (uint32_t)position, &callers[depth]))
            return false;
        depth += abbreviation->has_children;
    }
    return !finder->pass.sink.is_out_of_memory;
}

/* A binary heap, with the range of the latest entry first. */
static void push_range(usp_indexed_range *heap, size_t *count, usp_indexed_range range) {
    size_t place = (*count)++;
    for (; place > 0 && heap[(place - 1) / 2].value < range.value; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = range;
}

static void pop_range(usp_indexed_range *heap, size_t *count) {
    usp_indexed_range moved = heap[--*count];
    size_t place = 0;
    for (size_t child = 1; child < *count; place = child, child = 2 * child + 1) {
        child += child + 1 < *count && heap[child + 1].value > heap[child].value;
        if (heap[child].value <= moved.value)
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

/* Sweeps the sorted ranges, with those that are open kept as a heap at the start of their array.
 * An entry comes before those that it holds, so the latest is the innermost. Writes at most two
 * stretches for each range. */
static size_t flatten(usp_indexed_range *ranges, size_t count, usp_dwarf_stretch *stretches) {
    uint64_t base = count ? ranges[0].start : 0;
    size_t written = 0;
    size_t open = 0;
    for (size_t next = 0; next < count || open > 0;) {
        uint64_t at = usp_min(next < count ? ranges[next].start : UINT64_MAX,
                              open ? ranges[0].end : UINT64_MAX);
        while (open && ranges[0].end <= at)
            pop_range(ranges, &open);
        while (next < count && ranges[next].start == at)
            push_range(ranges, &open, ranges[next++]);
        uint32_t call = open ? ranges[0].value : 0;
        if (at - base >= UINT32_MAX) { /* no function is so far flung */
            stretches[written] = (usp_dwarf_stretch){UINT32_MAX, 0};
            return written + 1;
        }
        if (written == 0 || stretches[written - 1].call != call)
            stretches[written++] = (usp_dwarf_stretch){(uint32_t)(at - base), call};
    }
    return written;
}

/* Packs the calls into one allocation with no room to spare: a large program has millions. */
static usp_dwarf_calls *pack_calls(const call_finder *finder) {
    const usp_allocator *allocator = finder->pass.sink.allocator;
    usp_range_index *ranges = finder->pass.sink.index;
    size_t list_size = finder->calls.count * sizeof *finder->calls.items;
    size_t fixed_size = sizeof(usp_dwarf_calls) + list_size;
    usp_dwarf_calls *calls =
        usp_resize(allocator, NULL, 1, fixed_size + 2 * ranges->count * sizeof *calls->stretches);
    if (!calls)
        return NULL;
    calls->base = ranges->count ? ranges->items[0].start : 0;
    memcpy(calls + 1, finder->calls.items, list_size);
    size_t count =
        flatten(ranges->items, ranges->count, (usp_dwarf_stretch *)((uint8_t *)calls + fixed_size));
    calls = usp_trim_block(allocator, calls, 1, fixed_size + count * sizeof *calls->stretches);
    calls->list = (usp_dwarf_call *)(calls + 1);
    calls->stretches = (usp_dwarf_stretch *)(calls->list + finder->calls.count);
    calls->stretch_count = count;
    return calls;
}

uint32_t usp_dwarf_call_at(const usp_dwarf_calls *calls, uint64_t address, uint64_t *valid_until) {
    size_t low = 0;
    size_t high = address < calls->base ? 0 : calls->stretch_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (calls->stretches[middle].start <= address - calls->base)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < calls->stretch_count)
        *valid_until = usp_min(*valid_until, calls->base + calls->stretches[low].start);
    return low ? calls->stretches[low - 1].call : 0;
}

const usp_dwarf_calls *usp_dwarf_calls_of(usp_dwarf_open_unit *unit, usp_dwarf_function *function) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_dwarf_calls *published = usp_lazy_peek(&function->calls);
    if (published)
        return published;
    usp_range_index ranges = {0};
    call_finder finder = {.pass = start_pass(unit, function->entry, &ranges)};
    usp_dwarf_calls *calls = NULL;
    if (find_calls(&finder) && usp_range_index_sort(&ranges, allocator))
        calls = pack_calls(&finder);
    usp_vector_deinit(allocator, &ranges);
    usp_vector_deinit(allocator, &finder.calls);
    if (calls)
        published = usp_lazy_publish(&function->calls, calls);
    if (published != calls)
        usp_free(allocator, calls);
    else if (calls)
        account_for(&finder.pass);
    return published;
}
