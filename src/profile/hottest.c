#include "profile/hottest.h"

/* A set of hot functions, with a bit for each rank. */
typedef uint16_t rank_set;
_Static_assert(USP_HOT_FUNCTIONS <= 8 * sizeof(rank_set), "each rank needs a bit");

static void insert_by_self(usp_hottest *hottest, usp_hot_function function) {
    size_t at = hottest->count;
    for (; at > 0 && hottest->functions[at - 1].self < function.self; at--)
        if (at < USP_HOT_FUNCTIONS)
            hottest->functions[at] = hottest->functions[at - 1];
    if (at < USP_HOT_FUNCTIONS)
        hottest->functions[at] = function;
    if (hottest->count < USP_HOT_FUNCTIONS)
        hottest->count++;
}

static void rank_by_self(const usp_profile *profile, uint64_t *self_of_function,
                         usp_hottest *hottest) {
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        uint64_t weight = usp_profile_weight(profile, node);
        hottest->whole += weight;
        if (weight && usp_frame_is_code(usp_profile_frame_of(profile, node)))
            self_of_function[usp_profile_frame_of(profile, node)->function] += weight;
    }
    for (uint32_t function = 0; function < profile->functions.count; function++)
        if (self_of_function[function])
            insert_by_self(hottest, (usp_hot_function){function, self_of_function[function], 0, 0});
}

/* A recursive function counts once in each stack, so each node gets the set that its stack holds.
 */
static void add_totals(const usp_profile *profile, const rank_set *of_function, rank_set *of_node,
                       usp_hottest *hottest) {
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        uint32_t parent = profile->tree.nodes.items[node].parent;
        if (parent != USP_NO_NODE)
            of_node[node] =
                of_node[parent] | of_function[usp_profile_frame_of(profile, node)->function];
        uint64_t weight = usp_profile_weight(profile, node);
        for (unsigned left = weight ? of_node[node] : 0; left; left &= left - 1)
            hottest->functions[usp_lowest_bit(left)].total += weight;
    }
}

static void add_calls(const usp_profile *profile, size_t column, const rank_set *of_function,
                      usp_hottest *hottest) {
    hottest->has_calls = true;
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        const uint64_t *values = usp_call_tree_values(&profile->tree, node);
        if (!values)
            continue;
        hottest->all_calls += values[column];
        rank_set rank = of_function[usp_profile_frame_of(profile, node)->function];
        if (rank)
            hottest->functions[usp_lowest_bit(rank)].calls += values[column];
    }
}

bool usp_profile_find_hottest(const usp_profile *profile, usp_hottest *hottest) {
    const usp_allocator *allocator = profile->tree.allocator;
    uint64_t *self = usp_alloc(allocator, profile->functions.count, sizeof *self);
    rank_set *of_function = usp_alloc(allocator, profile->functions.count, sizeof *of_function);
    rank_set *of_node = usp_alloc(allocator, profile->tree.nodes.count, sizeof *of_node);
    bool has_memory = self && of_function && of_node;
    *hottest = (usp_hottest){0};
    if (has_memory) {
        rank_by_self(profile, self, hottest);
        for (unsigned rank = 0; rank < hottest->count; rank++)
            of_function[hottest->functions[rank].function] = (rank_set)usp_bit(rank);
        add_totals(profile, of_function, of_node, hottest);
        for (size_t column = 0; column < profile->columns.count; column++)
            if (profile->columns.items[column].counts_calls)
                add_calls(profile, column, of_function, hottest);
    }
    usp_free(allocator, self);
    usp_free(allocator, of_function);
    usp_free(allocator, of_node);
    return has_memory;
}
