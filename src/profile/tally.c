#include "profile/tally.h"

#include "profile/thinning.h"

_Static_assert(sizeof(usp_tally_root) == 3 * sizeof(void *) + 4 * 4, "padding would be compared");

usp_tally *usp_tally_create(const usp_allocator *allocator, usp_profile_detail detail) {
    usp_tally *tally = usp_alloc(allocator, 1, sizeof *tally);
    if (!tally)
        return NULL;
    tally->detail = detail;
    tally->tree.allocator = tally->keys.owner_numbers.allocator = allocator;
    tally->last_root_node = USP_NO_NODE;
    usp_interner_init(&tally->roots, allocator);
    return tally;
}

void usp_tally_destroy(usp_tally *tally) {
    if (!tally)
        return;
    const usp_allocator *allocator = tally->tree.allocator;
    usp_call_tree_deinit(&tally->tree);
    usp_interner_deinit(&tally->roots);
    usp_vector_deinit(allocator, &tally->timeline);
    usp_vector_deinit(allocator, &tally->latest_runs);
    usp_vector_deinit(allocator, &tally->times);
    usp_vector_deinit(allocator, &tally->trail);
    usp_entry_keys_clear(&tally->keys);
    usp_free(allocator, tally);
}

void usp_tally_clear(usp_tally *tally) {
    usp_call_tree_clear(&tally->tree);
    usp_interner_deinit(&tally->roots);
    usp_interner_init(&tally->roots, tally->tree.allocator);
    usp_entry_keys_clear(&tally->keys);
    tally->timeline.count = tally->latest_runs.count = tally->times.count = tally->trail.count = 0;
    tally->samples_by_frame_pointer = tally->samples_with_doubtful_names = 0;
    tally->last_root_node = USP_NO_NODE;
}

static usp_tally_root root_of(const usp_tally *tally, const usp_sample *sample, usp_stack_end end) {
    if (tally->detail == USP_DETAIL_NAMES && sample->label_count == 0)
        return (usp_tally_root){.process_name = sample->process_name, .end = end};
    return (usp_tally_root){sample->process_name,
                            sample->thread_name,
                            sample->labels,
                            (uint32_t)sample->label_count,
                            sample->pid,
                            sample->tid,
                            end};
}

static bool enter_root(usp_tally *tally, const usp_tally_root *root) {
    uint32_t number = 0;
    tally->last_root = *root;
    tally->last_root_node = USP_NO_NODE;
    return usp_interner_add(&tally->roots, root, sizeof *root, &number) &&
           number <= UINT32_MAX - USP_FIRST_FREE_KEY &&
           usp_call_tree_descend(&tally->tree, &tally->last_root_node, USP_FIRST_FREE_KEY + number);
}

/* Makes the trail lead to the stack's node. The first `known_keys` steps have the right keys, and
 * the first `known_nodes` the right nodes too. */
static bool extend_trail(usp_tally *tally, const usp_stack *stack, size_t known_keys,
                         size_t known_nodes) {
    usp_trail_step *steps = tally->trail.items;
    const usp_entry *entries = stack->entries;
    size_t count = stack->count;
    for (size_t depth = known_keys; depth < count; depth++)
        if (!usp_entry_keys_add(&tally->keys, &entries[depth], &steps[depth].key))
            return false;
    uint32_t node = known_nodes > 0 ? steps[known_nodes - 1].node : tally->last_root_node;
    bool needs_frame_pointer = known_nodes > 0 && steps[known_nodes - 1].needs_frame_pointer;
    bool is_in_jit = known_nodes > 0 && steps[known_nodes - 1].is_in_jit;
    for (size_t depth = known_nodes; depth < count; depth++) {
        if (!usp_call_tree_descend(&tally->tree, &node, steps[depth].key))
            return false;
        steps[depth].node = node;
        steps[depth].needs_frame_pointer = needs_frame_pointer |=
            entries[depth].method == USP_METHOD_FRAME_POINTER;
        steps[depth].is_in_jit = is_in_jit |= entries[depth].kind == USP_OWNER_JIT;
    }
    tally->trail.count = stack->count;
    return true;
}

bool usp_extend_run(usp_timed_sample *run, const usp_timed_sample *next, uint64_t interval_ns) {
    uint64_t count = 1 + run->repeats;
    if (run->node != next->node || !interval_ns || run->left_out || next->left_out ||
        run->time + count * interval_ns != next->time || run->cpu_us != next->cpu_us ||
        run->weight / count * (1 + next->repeats) != next->weight)
        return false;
    run->repeats += 1 + next->repeats;
    run->weight += next->weight;
    return true;
}

/* A thread that wakes now and then, and is always found in the same stack, has one run. */
static bool add_to_timeline(usp_tally *tally, const usp_sample *sample, uint32_t node) {
    const usp_allocator *allocator = tally->tree.allocator;
    if (sample->count == 0)
        return true;
    usp_timed_sample timed = {
        .time = sample->time,
        .repeats = sample->count - 1,
        .weight = sample->values[sample->measure->main_column],
        .node = node,
        .cpu_us = (uint32_t)usp_min(sample->cpu_ns / sample->count / 1000, UINT32_MAX),
    };
    if (tally->detail == USP_DETAIL_TIMES && tally->timeline.count == USP_THIN_TIMELINE_SIZE) {
        tally->timeline.count = usp_thin_timeline(tally->timeline.items, tally->timeline.count);
        tally->latest_runs.count = 0;
    }
    while (tally->latest_runs.count < tally->roots.entries.count)
        if (!usp_vector_push(allocator, &tally->latest_runs, 0))
            return false;
    uint32_t root = tally->tree.nodes.items[tally->last_root_node].frame - USP_FIRST_FREE_KEY;
    size_t *latest = &tally->latest_runs.items[root];
    usp_timed_sample *run = *latest ? &tally->timeline.items[*latest - 1] : NULL;
    if (run && usp_extend_run(run, &timed, sample->measure->interval_ns))
        return true;
    if (!usp_vector_push(allocator, &tally->timeline, timed))
        return false;
    *latest = tally->timeline.count;
    return true;
}

/* A stack that stands for several samples was there at the last of them. */
static uint64_t time_of_stack(const usp_sample *sample) {
    if (sample->stack_time)
        return sample->stack_time;
    return sample->time + (usp_max(sample->count, 1) - 1) * sample->measure->interval_ns;
}

/* Moves `*node`, where a stack with generated code ends, to the sample's time if that matters. */
static bool enter_time(usp_tally *tally, const usp_sample *sample, const usp_stack *stack,
                       uint32_t *node) {
    const usp_entry *entry = stack->entries;
    while (entry->kind != USP_OWNER_JIT)
        entry++;
    uint64_t time = time_of_stack(sample);
    if (!usp_jit_note_sample(entry->owner.jit, time))
        return false;
    if (!usp_jit_is_dated(entry->owner.jit))
        return true;
    uint32_t key = USP_FIRST_FREE_KEY + (uint32_t)tally->times.count;
    return key < UINT32_MAX &&
           usp_vector_push(tally->tree.allocator, &tally->times,
                           sample->measure->has_times ? time : USP_LATEST_TIME) &&
           usp_call_tree_descend(&tally->tree, node, key);
}

bool usp_tally_add(usp_tally *tally, const usp_sample *sample, const usp_stack *stack) {
    size_t known_count = (size_t)usp_min(stack->unchanged_count, tally->trail.count);
    usp_tally_root root = root_of(tally, sample, stack->end);
    bool is_same_root =
        tally->last_root_node != USP_NO_NODE && memcmp(&root, &tally->last_root, sizeof root) == 0;
    tally->trail.count = 0;
    if (!usp_vector_reserve(tally->tree.allocator, &tally->trail, stack->count) ||
        (!is_same_root && !enter_root(tally, &root)) ||
        !extend_trail(tally, stack, known_count, is_same_root ? known_count : 0))
        return false;

    usp_trail_step leaf = {.node = tally->last_root_node};
    if (stack->count > 0)
        leaf = tally->trail.items[stack->count - 1];
    if (leaf.is_in_jit && !enter_time(tally, sample, stack, &leaf.node))
        return false;
    tally->samples_by_frame_pointer += leaf.needs_frame_pointer ? sample->count : 0;
    uint64_t values[USP_MAX_COLUMNS + 1];
    memcpy(values, sample->values, sizeof sample->values);
    values[sample->measure->column_count] = sample->count;
    tally->tree.column_count = sample->measure->column_count + 1;
    bool is_timed = tally->detail >= USP_DETAIL_TIMES && sample->measure->has_times;
    return usp_call_tree_add(&tally->tree, leaf.node, values) &&
           (!is_timed || add_to_timeline(tally, sample, leaf.node));
}
