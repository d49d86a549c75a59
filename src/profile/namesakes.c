#include "profile/namesakes.h"

typedef struct search {
    usp_namesakes *result;
    bool *shares_name;         /* for each frame */
    uint32_t *leaders;         /* for each node, but set only for those that follow another */
    usp_map leaders_by_parent; /* each plus 1, by the parent's leader and the name */
} search;

static bool follows(const search *s, uint32_t node) {
    return node != USP_NO_NODE && s->result->roles[node] == USP_FOLLOWS_NAMESAKE;
}

/* A frame whose name is unique finds its leader in the tree itself, if that has one. */
static bool find_leader(search *s, uint32_t node, uint32_t *leader) {
    const usp_profile *profile = s->result->profile;
    const usp_call_node *ours = &profile->tree.nodes.items[node];
    uint32_t parent = follows(s, ours->parent) ? s->leaders[ours->parent] : ours->parent;
    if (!s->shares_name[ours->frame]) {
        *leader = usp_call_tree_find_child(&profile->tree, parent, ours->frame);
        if (*leader != USP_NO_NODE)
            return true;
    }
    uint32_t name = usp_profile_name_of(profile, &profile->frames.items[ours->frame]);
    usp_map_value *known = usp_map_insert(&s->leaders_by_parent, (uint64_t)parent << 32 | name);
    if (!known)
        return false;
    if (known->number == 0)
        known->number = node + 1;
    *leader = (uint32_t)known->number - 1;
    return true;
}

static bool join_leader(search *s, uint32_t node) {
    uint32_t leader = 0;
    if (!find_leader(s, node, &leader))
        return false;
    if (leader == node)
        return true;
    s->leaders[node] = leader;
    s->result->roles[node] = USP_FOLLOWS_NAMESAKE;
    uint64_t weight = usp_profile_weight(s->result->profile, node);
    if (weight == 0)
        return true;
    usp_map_value *added = usp_map_insert(&s->result->added_weights, leader);
    if (!added)
        return false;
    s->result->roles[leader] = USP_LEADS_NAMESAKES;
    added->number += weight;
    return true;
}

/* `frames_by_name` counts how many frames have each name, up to 2. */
static bool find_leaders(search *s, uint8_t *frames_by_name) {
    const usp_profile *profile = s->result->profile;
    const usp_profile_frame *frames = profile->frames.items;
    for (size_t i = 0; i < profile->frames.count; i++) {
        uint8_t *count = &frames_by_name[usp_profile_name_of(profile, &frames[i])];
        *count = *count ? 2 : 1;
    }
    for (size_t i = 0; i < profile->frames.count; i++)
        s->shares_name[i] = frames_by_name[usp_profile_name_of(profile, &frames[i])] > 1;
    const usp_call_node *nodes = profile->tree.nodes.items;
    for (uint32_t node = 0, count = (uint32_t)profile->tree.nodes.count; node < count; node++)
        if ((s->shares_name[nodes[node].frame] || follows(s, nodes[node].parent)) &&
            !join_leader(s, node))
            return false;
    return true;
}

bool usp_namesakes_init(usp_namesakes *namesakes, const usp_profile *profile) {
    const usp_allocator *allocator = profile->tree.allocator;
    size_t node_count = profile->tree.nodes.count;
    *namesakes = (usp_namesakes){.profile = profile,
                                 .roles = usp_alloc(allocator, node_count, 1),
                                 .added_weights.allocator = allocator};
    search s = {.result = namesakes,
                .shares_name = usp_alloc(allocator, profile->frames.count, sizeof(bool)),
                .leaders = usp_resize(allocator, NULL, node_count, sizeof *s.leaders),
                .leaders_by_parent.allocator = allocator};
    uint8_t *frames_by_name = usp_alloc(allocator, profile->text.entries.count, 1);
    bool has_memory = namesakes->roles && s.shares_name && s.leaders && frames_by_name &&
                      find_leaders(&s, frames_by_name);
    usp_free(allocator, frames_by_name);
    usp_free(allocator, s.shares_name);
    usp_free(allocator, s.leaders);
    usp_map_deinit(&s.leaders_by_parent);
    return has_memory;
}

void usp_namesakes_deinit(usp_namesakes *namesakes) {
    usp_free(namesakes->added_weights.allocator, namesakes->roles);
    usp_map_deinit(&namesakes->added_weights);
}
