#include "stack/last_walk.h"

#include "unwind/walker.h"

enum {
    /* In more time than this, a runtime might free a function and put another at its addresses. */
    LONGEST_TRUST_NS = 4 * 1000 * 1000,
    COMPARED_AT_ONCE = 64, /* bytes */
};

void usp_last_walk_deinit(usp_last_walk *last, const usp_allocator *allocator) {
    usp_vector_deinit(allocator, &last->frames);
    usp_vector_deinit(allocator, &last->numbers);
    usp_vector_deinit(allocator, &last->stack);
}

uint64_t usp_hash_frame_state(const usp_frame_state *state) {
    const usp_registers *registers = &state->registers;
    uint64_t how_found = (uint64_t)state->method << 2 | (uint64_t)state->is_assumed << 1;
    uint64_t hash = usp_hash_u64(usp_hash_u64(registers->valid) ^ how_found ^ state->is_exact);
    for (uint64_t left = registers->valid; left; left &= left - 1)
        hash = usp_hash_u64(hash ^ registers->values[usp_lowest_bit(left)]);
    return hash;
}

/* The bytes from `low` to `high` in the copy of the stack, or NULL if it lacks some. */
static const uint8_t *copied_stack(const usp_memory *memory, uint64_t low, uint64_t high) {
    bool is_inside = memory->window_address <= low && low < high &&
                     high - memory->window_address <= memory->window_size;
    return is_inside ? (const uint8_t *)memory->window + (low - memory->window_address) : NULL;
}

usp_walk_comparison usp_last_walk_compare(const usp_last_walk *last, uint64_t thread, uint64_t time,
                                          const usp_walk *walk) {
    usp_walk_comparison comparison = {last, UINT64_MAX, 0};
    if (!last || last->frames.count == 0 || last->thread != thread ||
        time - last->time > LONGEST_TRUST_NS || last->generation != walk->space->table->generation)
        return comparison;
    uint64_t start = last->frames.items[0].frame.sp;
    uint64_t low = usp_max(start, walk->memory->window_address);
    uint64_t high = start + last->stack.count;
    const uint8_t *now = copied_stack(walk->memory, low, high);
    if (!now)
        return comparison;
    const uint8_t *before = last->stack.items + (low - start);
    size_t changed = (size_t)(high - low);
    while (changed >= COMPARED_AT_ONCE &&
           memcmp(now + changed - COMPARED_AT_ONCE, before + changed - COMPARED_AT_ONCE,
                  COMPARED_AT_ONCE) == 0)
        changed -= COMPARED_AT_ONCE;
    comparison.unchanged_from = low + changed;
    return comparison;
}

bool usp_walk_comparison_meets(usp_walk_comparison *comparison, uint64_t sp, uint64_t state_hash) {
    const usp_last_walk *last = comparison->last;
    if (sp < comparison->unchanged_from)
        return false;
    while (comparison->index < last->frames.count &&
           last->frames.items[comparison->index].frame.sp < sp)
        comparison->index++;
    return comparison->index < last->frames.count &&
           last->frames.items[comparison->index].state_hash == state_hash;
}

static bool is_whole(const usp_walk *walk, const usp_frame_meaning *meanings) {
    for (size_t i = 0; i < walk->frame_count; i++)
        if (meanings[i].has_gap)
            return false;
    return walk->end == USP_END_ROOT;
}

void usp_last_walk_keep(usp_last_walk *last, uint64_t thread, uint64_t time, const usp_walk *walk,
                        const uint64_t *state_hashes, const usp_frame_meaning *meanings,
                        const usp_language_stack *stack) {
    last->frames.count = last->numbers.count = last->stack.count = 0;
    if (!is_whole(walk, meanings))
        return;
    uint64_t low = usp_walk_frame_at(walk, 0)->sp;
    uint64_t high = usp_walk_frame_at(walk, walk->frame_count - 1)->sp;
    const uint8_t *bytes = copied_stack(walk->memory, low, high);
    const usp_allocator *allocator = stack->allocator;
    if (!bytes || !usp_vector_append(allocator, &last->stack, bytes, (size_t)(high - low)) ||
        !usp_vector_append(allocator, &last->numbers, stack->numbers.items, stack->numbers.count) ||
        !usp_vector_reserve(allocator, &last->frames, walk->frame_count))
        return;
    for (size_t i = 0; i < walk->frame_count; i++)
        last->frames.items[i] =
            (usp_stepped_frame){*usp_walk_frame_at(walk, i), state_hashes[i], meanings[i]};
    last->frames.count = walk->frame_count;
    last->thread = thread;
    last->time = time;
    last->generation = walk->space->table->generation;
}
