#include "symbol/jit_code.h"

enum {
    /* A running JIT adds a few functions at a time, and the index is rebuilt as a whole. */
    MAX_UNINDEXED = 128,
    /* An address that has had more functions than this gets no name. */
    MAX_FUNCTIONS_AT_AN_ADDRESS = 1 << 16,
};

usp_jit_code *usp_jit_code_list_add(usp_jit_code_list *list, const usp_jit_code *code) {
    usp_jit_code *copy = usp_arena_copy(&list->arena, code, sizeof *code);
    if (!copy || !usp_vector_push(list->arena.allocator, &list->codes, copy))
        return NULL;
    list->has_eh_frames |= code->eh_frame.size > 0;
    return copy;
}

bool usp_jit_code_list_index(usp_jit_code_list *list) {
    const usp_allocator *allocator = list->arena.allocator;
    size_t indexed_count = list->index.count;
    if (list->codes.count - indexed_count <= MAX_UNINDEXED)
        return true;
    bool has_memory = true;
    for (size_t i = indexed_count; has_memory && i < list->codes.count; i++) {
        const usp_jit_code *code = list->codes.items[i];
        has_memory = usp_range_index_add(&list->index, allocator, code->start,
                                         code->start + code->size, (uint32_t)i);
    }
    has_memory = has_memory && usp_range_index_finish(&list->index, allocator);
    if (!has_memory)
        list->index.count = indexed_count;
    return has_memory;
}

typedef struct search {
    const usp_jit_code_list *list;
    uint64_t time;
    usp_jit_match match;
    size_t best_number;
    const char *undated_name; /* of the first function without a time that was met */
} search;

static void narrow_to_one_side(search *s, uint64_t change_time) {
    if (change_time <= s->time)
        s->match.since = usp_max(s->match.since, change_time);
    else
        s->match.until = usp_min(s->match.until, change_time);
}

/* Of the functions that had been loaded by the time, the one that was announced last counts. */
static void consider(search *s, size_t number) {
    const usp_jit_code *code = s->list->codes.items[number];
    narrow_to_one_side(s, code->loaded_at);
    narrow_to_one_side(s, code->moved_at);
    if (code->loaded_at == 0 && !s->undated_name)
        s->undated_name = code->name;
    else if (code->loaded_at == 0 && !s->match.is_doubtful)
        s->match.is_doubtful = strcmp(s->undated_name, code->name) != 0;
    if (code->loaded_at <= s->time && (!s->match.code || number > s->best_number)) {
        s->match.code = code;
        s->best_number = number;
    }
}

usp_jit_match usp_jit_code_list_find(const usp_jit_code_list *list, uint64_t address,
                                     uint64_t time) {
    search s = {.list = list, .time = time, .match.until = USP_NEVER};
    uint64_t next_address = UINT64_MAX;
    usp_range_search ranges = usp_range_search_start(&list->index, address, &next_address);
    size_t count = 0;
    for (const usp_indexed_range *range; (range = usp_range_search_next(&ranges));) {
        if (++count > MAX_FUNCTIONS_AT_AN_ADDRESS)
            return (usp_jit_match){.until = USP_NEVER};
        consider(&s, range->value);
    }
    for (size_t i = list->index.count; i < list->codes.count; i++)
        if (address - list->codes.items[i]->start < list->codes.items[i]->size)
            consider(&s, i);
    if (s.match.code && s.match.code->moved_at <= time)
        s.match.code = NULL;
    s.match.is_doubtful &= s.match.code && s.match.code->loaded_at == 0;
    return s.match;
}

void usp_jit_code_list_forget(usp_jit_code_list *list) {
    usp_vector_deinit(list->arena.allocator, &list->codes);
    usp_vector_deinit(list->arena.allocator, &list->index);
    list->has_eh_frames = false;
}

void usp_jit_code_list_deinit(usp_jit_code_list *list) {
    usp_jit_code_list_forget(list);
    usp_arena_deinit(&list->arena);
}

const usp_jit_line *usp_jit_code_line_at(const usp_jit_code *code, uint64_t address) {
    size_t count = usp_sorted_count_up_to(code->lines, code->line_count, sizeof *code->lines,
                                          address - code->start);
    return count ? &code->lines[count - 1] : NULL;
}
