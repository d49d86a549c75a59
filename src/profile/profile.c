#include "profile/profile.h"

const char *usp_sample_end_name(unsigned end) {
    if (end == USP_END_OF_CHAIN)
        return "frame pointers ran out";
    return end == USP_END_NOT_RECORDED ? "no stack recorded" : usp_end_name((usp_end)end);
}

void usp_profile_init(usp_profile *profile, const usp_allocator *allocator) {
    *profile = (usp_profile){.tree.allocator = allocator};
    usp_interner_init(&profile->names, allocator);
}

void usp_profile_deinit(usp_profile *profile) {
    const usp_allocator *allocator = profile->tree.allocator;
    usp_call_tree_deinit(&profile->tree);
    usp_interner_deinit(&profile->names);
    usp_vector_deinit(allocator, &profile->frames);
    usp_vector_deinit(allocator, &profile->endings);
    usp_vector_deinit(allocator, &profile->problems);
}

bool usp_profile_add_frame(usp_profile *profile, const char *name, const char *module,
                           uint32_t *frame) {
    if (!usp_vector_reserve(profile->tree.allocator, &profile->frames, profile->frames.count + 1) ||
        !usp_interner_add_string(&profile->names, name, frame))
        return false;
    if (*frame == profile->frames.count)
        profile->frames.items[profile->frames.count++] = (usp_profile_frame){0};
    if (module)
        usp_profile_note_module(profile, *frame, module);
    return true;
}

void usp_profile_note_module(usp_profile *profile, uint32_t frame, const char *module) {
    usp_profile_frame *known = &profile->frames.items[frame];
    if (!known->is_function)
        *known = (usp_profile_frame){true, module};
    else if (known->module && known->module != module && strcmp(known->module, module) != 0)
        known->module = NULL;
}

/* Returns the new count. */
static size_t insert_by_self(usp_hot_function *hottest, size_t count, size_t capacity,
                             usp_hot_function function) {
    size_t at = count;
    for (; at > 0 && hottest[at - 1].self < function.self; at--)
        if (at < capacity)
            hottest[at] = hottest[at - 1];
    if (at < capacity)
        hottest[at] = function;
    return count < capacity ? count + 1 : count;
}

/* `masks` has room for one for each node: the hot functions that its stack holds, as bits. */
static void add_totals(const usp_profile *profile, usp_hot_function *hottest, size_t count,
                       uint32_t *masks, uint64_t *bit_of_frame) {
    memset(bit_of_frame, 0, profile->frames.count * sizeof *bit_of_frame);
    for (size_t i = 0; i < count; i++)
        bit_of_frame[hottest[i].frame] = usp_bit((unsigned)i);
    for (size_t i = 0; i < profile->tree.nodes.count; i++) {
        const usp_call_node *node = &profile->tree.nodes.items[i];
        bool is_process = node->parent == USP_NO_NODE;
        masks[i] = is_process ? 0 : masks[node->parent] | (uint32_t)bit_of_frame[node->frame];
        for (uint32_t left = node->samples ? masks[i] : 0; left; left &= left - 1)
            hottest[usp_lowest_bit(left)].total += node->samples;
    }
}

size_t usp_profile_hottest(const usp_profile *profile, usp_hot_function *hottest, size_t capacity) {
    const usp_allocator *allocator = profile->tree.allocator;
    uint64_t *by_frame = usp_alloc(allocator, profile->frames.count, sizeof *by_frame);
    uint32_t *masks = usp_alloc(allocator, profile->tree.nodes.count, sizeof *masks);
    capacity = (size_t)usp_min(capacity, 8 * sizeof *masks);
    size_t count = 0;
    if (by_frame && masks) {
        for (size_t i = 0; i < profile->tree.nodes.count; i++)
            by_frame[profile->tree.nodes.items[i].frame] += profile->tree.nodes.items[i].samples;
        for (uint32_t frame = 0; frame < profile->frames.count; frame++)
            if (by_frame[frame] && profile->frames.items[frame].is_function)
                count = insert_by_self(hottest, count, capacity,
                                       (usp_hot_function){frame, by_frame[frame], 0});
        add_totals(profile, hottest, count, masks, by_frame);
    }
    usp_free(allocator, by_frame);
    usp_free(allocator, masks);
    return count;
}
