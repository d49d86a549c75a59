#include "snapshot/likeness.h"

#include "base/map.h"

static bool is_same_text(const char *first, const char *second) {
    return first == second || (first && second && strcmp(first, second) == 0);
}

static bool are_calls_alike(const void *first_call, const void *second_call) {
    const usp_symbol *first = first_call;
    const usp_symbol *second = second_call;
    return first->line == second->line && is_same_text(first->function, second->function) &&
           is_same_text(first->file, second->file);
}

static bool are_all_calls_alike(const usp_symbol *first, const usp_symbol *second, size_t count) {
    for (size_t i = 0; first != second && i < count; i++)
        if (!are_calls_alike(&first[i], &second[i]))
            return false;
    return true;
}

static bool run_alike_calls(const usp_interpreted_calls *first,
                            const usp_interpreted_calls *second) {
    if (!first || !second)
        return first == second;
    return first->count == second->count && first->has_gap == second->has_gap &&
           are_all_calls_alike(first->symbols, second->symbols, first->count);
}

static bool are_places_alike(const usp_named_place *first, const usp_named_place *second) {
    return first->loaded == second->loaded && first->symbol_count == second->symbol_count &&
           are_all_calls_alike(first->symbols, second->symbols, first->symbol_count);
}

static bool are_frames_alike(const void *first_frame, const void *second_frame) {
    const usp_named_frame *first = first_frame;
    const usp_named_frame *second = second_frame;
    return first->frame.pc == second->frame.pc && first->frame.method == second->frame.method &&
           first->frame.flags == second->frame.flags && first->doubt == second->doubt &&
           are_places_alike(first->place, second->place) &&
           run_alike_calls(first->interpreted, second->interpreted);
}

usp_sequence usp_sequence_of_frames(const usp_named_stack *stack) {
    return (usp_sequence){stack->frames, sizeof *stack->frames, are_frames_alike};
}

usp_sequence usp_sequence_of_calls(const usp_interpreted_calls *calls) {
    return (usp_sequence){calls->symbols, sizeof *calls->symbols, are_calls_alike};
}

static bool are_stacks_alike(const usp_named_stack *first, const usp_named_stack *second) {
    if (first->frame_count != second->frame_count ||
        !is_same_text(usp_named_stack_end_text(first), usp_named_stack_end_text(second)))
        return false;
    for (size_t i = 0; i < first->frame_count; i++)
        if (!are_frames_alike(&first->frames[i], &second->frames[i]))
            return false;
    return run_alike_calls(first->outer_calls, second->outer_calls);
}

static uint64_t hash_calls(uint64_t hash, const usp_interpreted_calls *calls) {
    for (size_t i = 0; calls && i < calls->count; i++) {
        const char *function = calls->symbols[i].function;
        hash = usp_hash_u64(hash + calls->symbols[i].line);
        hash += function ? usp_hash_bytes(function, strlen(function)) : 0;
    }
    return hash;
}

static uint64_t hash_stack(const usp_named_stack *stack) {
    uint64_t hash = stack->end;
    for (size_t i = 0; i < stack->frame_count; i++) {
        const usp_named_frame *named = &stack->frames[i];
        hash = hash_calls(usp_hash_u64(hash + named->frame.pc), named->interpreted);
    }
    return hash_calls(hash, stack->outer_calls);
}

usp_twin *usp_find_twins(const usp_stacks *stacks, const usp_allocator *allocator) {
    const usp_snapshot *snapshot = stacks->snapshot;
    usp_twin *twins = usp_alloc(allocator, snapshot->threads.count, sizeof *twins);
    usp_map latest_by_hash = {.allocator = allocator};
    for (size_t i = 0; twins && i < snapshot->threads.count; i++) {
        twins[i] = (usp_twin){.is_first = true, .next = USP_NO_THREAD};
        usp_map_value *latest =
            i == snapshot->crashed_thread
                ? NULL
                : usp_map_insert(&latest_by_hash, hash_stack(&stacks->stacks[i]));
        if (!latest)
            continue;
        usp_twin *previous = latest->pointer;
        if (previous && are_stacks_alike(&stacks->stacks[previous - twins], &stacks->stacks[i])) {
            previous->next = i;
            twins[i].is_first = false;
        }
        latest->pointer = &twins[i];
    }
    usp_map_deinit(&latest_by_hash);
    return twins;
}
