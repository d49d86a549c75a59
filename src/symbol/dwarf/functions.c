#include "symbol/dwarf/functions.h"

#include "format/dwarf/entries.h"

enum {
    MAX_SCOPE_DEPTH = 1024, /* deeper scopes of a function are passed over */
    MAX_LINKS = 16,         /* to the entry that has the name; more mean a cycle */
};

static void note_damage(const usp_dwarf_open_unit *unit, const usp_cursor *c) {
    usp_error err;
    if (!c->failure)
        return;
    usp_fail_at(&err, USP_E_MALFORMED, ".debug_info", c->failed_at, c->failure);
    usp_error_add_subject(&err, "%s", unit->file->binary->path);
    usp_dwarf_note_problem(unit->file->owner, &err);
}

/* The tree's shape does not matter here, so the entries are read as a flat list. */
static bool find_functions(usp_dwarf_functions *functions, const usp_dwarf_open_unit *open,
                           bool must_be_all) {
    const usp_allocator *allocator = open->file->owner->allocator;
    const usp_dwarf_unit *unit = &open->unit;
    usp_dwarf_range_sink sink =
        usp_dwarf_range_sink_for(unit->sections, &functions->ranges, allocator);
    usp_dwarf_reader reader = usp_dwarf_reader_at(unit, open->table, unit->root_offset);
    functions->is_complete = true;
    while (usp_cursor_remaining(&reader.cursor)) {
        usp_dwarf_function function = {.entry = reader.cursor.pos};
        const usp_dwarf_abbreviation *abbreviation = usp_dwarf_start_entry(&reader);
        if (!abbreviation)
            continue;
        bool has_code = abbreviation->has_code && abbreviation->kind == USP_DWARF_FUNCTION;
        bool may_jump =
            !must_be_all && abbreviation->has_sibling && abbreviation->kind != USP_DWARF_NAMESPACE;
        if (!has_code && !may_jump) {
            usp_dwarf_skip_attributes(&reader, abbreviation);
            continue;
        }
        usp_dwarf_entry entry;
        if (!usp_dwarf_read_attributes(&reader, abbreviation, &entry))
            break;
        if (has_code &&
            usp_dwarf_add_ranges(&sink, unit, &entry, (uint32_t)functions->list.count) &&
            !usp_vector_push(allocator, &functions->list, function))
            return false;
        if (may_jump && usp_dwarf_jump_to_sibling(&reader, &entry))
            functions->is_complete = false;
    }
    note_damage(open, &reader.cursor);
    return !sink.is_out_of_memory && usp_range_index_finish(&functions->ranges, allocator);
}

const usp_dwarf_functions *usp_dwarf_functions_of(usp_dwarf_open_unit *unit, bool must_be_all) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_lazy *slot = must_be_all ? &unit->all_functions : &unit->outer_functions;
    usp_dwarf_functions *published = usp_lazy_peek(slot);
    if (published)
        return published;
    usp_dwarf_functions *functions = usp_alloc(allocator, 1, sizeof *functions);
    if (functions && find_functions(functions, unit, must_be_all))
        published = usp_lazy_publish(slot, functions);
    if (published != functions)
        usp_dwarf_functions_destroy(functions, allocator);
    return published;
}

void usp_dwarf_functions_destroy(usp_dwarf_functions *functions, const usp_allocator *allocator) {
    if (!functions)
        return;
    for (size_t i = 0; i < functions->list.count; i++)
        usp_free(allocator, usp_lazy_peek(&functions->list.items[i].calls));
    usp_vector_deinit(allocator, &functions->list);
    usp_vector_deinit(allocator, &functions->ranges);
    usp_free(allocator, functions);
}

typedef struct call_finder {
    usp_dwarf_reader reader;
    uint64_t function_entry;
    usp_dwarf_range_sink sink;
    USP_VECTOR(usp_dwarf_call) calls;
} call_finder;

/* Reads a scope's attributes. If it is an inlined call, it becomes `*caller` for what it holds. */
static bool enter_scope(call_finder *finder, const usp_dwarf_abbreviation *abbreviation,
                        uint32_t position, uint32_t *caller) {
    if (abbreviation->kind != USP_DWARF_INLINED_CALL) {
        usp_dwarf_skip_attributes(&finder->reader, abbreviation);
        return true;
    }
    usp_dwarf_entry entry;
    if (!usp_dwarf_read_attributes(&finder->reader, abbreviation, &entry))
        return true;
    usp_dwarf_call call = {position, *caller};
    *caller = (uint32_t)finder->calls.count;
    usp_dwarf_add_ranges(&finder->sink, finder->reader.unit, &entry, *caller);
    return usp_vector_push(finder->sink.allocator, &finder->calls, call);
}

static bool find_calls(call_finder *finder) {
    usp_dwarf_reader *reader = &finder->reader;
    if (!usp_vector_push(finder->sink.allocator, &finder->calls, (usp_dwarf_call){0}))
        return false;
    const usp_dwarf_abbreviation *abbreviation = usp_dwarf_start_entry(reader);
    if (!abbreviation || !abbreviation->has_children)
        return true;
    usp_dwarf_skip_attributes(reader, abbreviation);

    uint32_t callers[MAX_SCOPE_DEPTH];
    callers[0] = 0;
    for (size_t depth = 1; depth > 0;) {
        uint64_t position = reader->cursor.pos - finder->function_entry;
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
    return !finder->sink.is_out_of_memory;
}

/* A call is often all of its caller's range. The inner one then speaks for both. */
static bool index_innermost_ranges(usp_range_index *ranges, const usp_allocator *allocator) {
    if (!usp_range_index_sort(ranges, allocator))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        usp_indexed_range range = ranges->items[i];
        while (kept && ranges->items[kept - 1].start == range.start &&
               ranges->items[kept - 1].end <= range.end)
            kept--;
        ranges->items[kept++] = range;
    }
    ranges->count = kept;
    return usp_range_index_finish(ranges, allocator);
}

/* Into one allocation with no room to spare: a large program has millions of these calls. */
static usp_dwarf_calls *pack_calls(const call_finder *finder) {
    const usp_range_index *ranges = finder->sink.index;
    size_t ranges_size = ranges->count * sizeof *ranges->items;
    size_t list_size = finder->calls.count * sizeof *finder->calls.items;
    usp_dwarf_calls *calls =
        usp_resize(finder->sink.allocator, NULL, 1, sizeof *calls + ranges_size + list_size);
    if (!calls)
        return NULL;
    calls->ranges = (usp_range_index){(usp_indexed_range *)(calls + 1), ranges->count, 0};
    calls->count = finder->calls.count;
    calls->list = (usp_dwarf_call *)(calls->ranges.items + ranges->count);
    if (ranges_size)
        memcpy(calls->ranges.items, ranges->items, ranges_size);
    memcpy(calls->list, finder->calls.items, list_size);
    return calls;
}

const usp_dwarf_calls *usp_dwarf_calls_of(usp_dwarf_open_unit *unit, usp_dwarf_function *function) {
    const usp_allocator *allocator = unit->file->owner->allocator;
    usp_dwarf_calls *published = usp_lazy_peek(&function->calls);
    if (published)
        return published;
    usp_range_index ranges = {0};
    call_finder finder = {
        .reader = usp_dwarf_reader_at(&unit->unit, unit->table, function->entry),
        .function_entry = function->entry,
        .sink = usp_dwarf_range_sink_for(unit->unit.sections, &ranges, allocator),
    };
    usp_dwarf_calls *calls = NULL;
    if (find_calls(&finder) && index_innermost_ranges(&ranges, allocator))
        calls = pack_calls(&finder);
    note_damage(unit, &finder.reader.cursor);
    usp_vector_deinit(allocator, &ranges);
    usp_vector_deinit(allocator, &finder.calls);
    if (calls)
        published = usp_lazy_publish(&function->calls, calls);
    if (published != calls)
        usp_free(allocator, calls);
    return published;
}

/* Moves `*unit` to the one that a reference leads into, or to NULL if there is none. */
static bool follow(usp_dwarf_open_unit **unit, usp_dwarf_meaning meaning, uint64_t *offset) {
    if (meaning == USP_DWARF_REFERENCE_IN_UNIT) {
        *offset += (*unit)->unit.offset;
        return true;
    }
    usp_dwarf_file *file = NULL;
    if (meaning == USP_DWARF_REFERENCE_IN_SECTION)
        file = (*unit)->file;
    else if (meaning == USP_DWARF_REFERENCE_IN_SUPPLEMENT)
        file = (*unit)->file->supplement;
    size_t count = file ? usp_vector_count_up_to(&file->units, *offset) : 0;
    *unit = count ? usp_dwarf_file_unit(file, count - 1) : NULL;
    return count == 0 || *unit;
}

bool usp_dwarf_function_name(usp_dwarf_open_unit *unit, const usp_dwarf_entry *entry,
                             const char **name) {
    usp_dwarf_entry linked;
    *name = NULL;
    for (size_t i = 0; i < MAX_LINKS; i++, entry = &linked) {
        const char *linkage_name =
            usp_dwarf_entry_string(&unit->unit, entry, USP_DWARF_AT_LINKAGE_NAME);
        if (linkage_name) {
            *name = linkage_name;
            break;
        }
        if (!*name)
            *name = usp_dwarf_entry_string(&unit->unit, entry, USP_DWARF_AT_NAME);
        usp_dwarf_slot link = entry->meanings[USP_DWARF_AT_ABSTRACT_ORIGIN]
                                  ? USP_DWARF_AT_ABSTRACT_ORIGIN
                                  : USP_DWARF_AT_SPECIFICATION;
        if (!entry->meanings[link])
            break;
        uint64_t offset = entry->values[link];
        if (!follow(&unit, entry->meanings[link], &offset))
            return false;
        if (!unit || !usp_dwarf_read_entry_at(&unit->unit, unit->table, offset, &linked))
            break;
    }
    return true;
}
