#include "profile/hottest.h"

/* A set of hot functions, by their rank. */
typedef uint16_t rank_set;
_Static_assert(USP_HOT_FUNCTIONS <= 8 * sizeof(rank_set), "each needs a bit");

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

static void rank_by_self(const usp_profile *profile, usp_hot_function *by_name,
                         usp_hottest *hottest) {
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        uint64_t weight = usp_profile_weight(profile, node);
        const usp_profile_frame *frame = usp_profile_frame_of(profile, node);
        hottest->whole += weight;
        if (weight == 0 || !usp_frame_is_code(frame))
            continue;
        usp_hot_function *function = &by_name[frame->name];
        bool is_elsewhere_too = function->self && function->module != frame->owner;
        *function = (usp_hot_function){frame->name, is_elsewhere_too ? USP_NO_OWNER : frame->owner,
                                       function->self + weight, 0, 0};
    }
    for (size_t name = 0; name < profile->text.entries.count; name++)
        if (by_name[name].self)
            insert_by_self(hottest, by_name[name]);
}

/* A recursive function counts once in each stack, so each node gets the set that its stack holds.
 */
static void add_totals(const usp_profile *profile, rank_set *of_name, rank_set *of_node,
                       usp_hottest *hottest) {
    for (unsigned rank = 0; rank < hottest->count; rank++)
        of_name[hottest->functions[rank].name] = (rank_set)usp_bit(rank);
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        uint32_t parent = profile->tree.nodes.items[node].parent;
        if (parent != USP_NO_NODE)
            of_node[node] = of_node[parent] | of_name[usp_profile_frame_of(profile, node)->name];
        uint64_t weight = usp_profile_weight(profile, node);
        for (unsigned left = weight ? of_node[node] : 0; left; left &= left - 1)
            hottest->functions[usp_lowest_bit(left)].total += weight;
    }
}

bool usp_profile_find_hottest(const usp_profile *profile, usp_hottest *hottest) {
    const usp_allocator *allocator = profile->tree.allocator;
    usp_hot_function *by_name = usp_alloc(allocator, profile->text.entries.count, sizeof *by_name);
    rank_set *of_name = usp_alloc(allocator, profile->text.entries.count, sizeof *of_name);
    rank_set *of_node = usp_alloc(allocator, profile->tree.nodes.count, sizeof *of_node);
    bool has_memory = by_name && of_name && of_node;
    *hottest = (usp_hottest){0};
    if (has_memory) {
        rank_by_self(profile, by_name, hottest);
        add_totals(profile, of_name, of_node, hottest);
    }
    usp_free(allocator, by_name);
    usp_free(allocator, of_name);
    usp_free(allocator, of_node);
    return has_memory;
}

void usp_hottest_count_calls(usp_hottest *hottest, const usp_profile *profile, size_t column) {
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        const uint64_t *values = usp_call_tree_values(&profile->tree, node);
        for (size_t i = 0; values && values[column] && i < hottest->count; i++)
            if (hottest->functions[i].name == usp_profile_frame_of(profile, node)->name)
                hottest->functions[i].calls += values[column];
    }
}
