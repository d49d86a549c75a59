#include "profile/namesakes.h"

typedef struct search {
    usp_namesakes *result;
    uint8_t *frames_by_name; /* how many frames have each name, counted up to 2 */
    usp_map leaders;         /* each plus 1, by the parent's leader and the name */
} search;

/* A frame whose name is unique finds its leader in the tree itself, if that has one. */
static bool find_leader(search *s, uint32_t node) {
    const usp_profile *profile = s->result->profile;
    const usp_call_node *ours = &profile->tree.nodes.items[node];
    uint32_t *leaders = s->result->leaders;
    uint32_t parent = ours->parent == USP_NO_NODE ? USP_NO_NODE : leaders[ours->parent];
    uint32_t name = usp_profile_name_of(profile, &profile->frames.items[ours->frame]);
    if (s->frames_by_name[name] == 1) {
        leaders[node] = parent == ours->parent
                            ? node
                            : usp_call_tree_find_child(&profile->tree, parent, ours->frame);
        if (leaders[node] != USP_NO_NODE)
            return true;
    }
    usp_map_value *leader = usp_map_insert(&s->leaders, (uint64_t)parent << 32 | name);
    if (!leader)
        return false;
    if (leader->number == 0)
        leader->number = node + 1;
    leaders[node] = (uint32_t)leader->number - 1;
    return true;
}

static bool find_leaders(search *s) {
    const usp_profile *profile = s->result->profile;
    for (size_t i = 0; i < profile->frames.count; i++) {
        uint8_t *count =
            &s->frames_by_name[usp_profile_name_of(profile, &profile->frames.items[i])];
        *count = *count ? 2 : 1;
    }
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        if (!find_leader(s, node))
            return false;
        uint32_t leader = s->result->leaders[node];
        if (leader == node || !usp_profile_weight(profile, node))
            continue;
        usp_map_value *added = usp_map_insert(&s->result->added_weights, leader);
        if (!added)
            return false;
        s->result->leads_others[leader] = true;
        added->number += usp_profile_weight(profile, node);
    }
    return true;
}

bool usp_namesakes_init(usp_namesakes *namesakes, const usp_profile *profile) {
    const usp_allocator *allocator = profile->tree.allocator;
    *namesakes = (usp_namesakes){
        .profile = profile,
        .leaders = usp_alloc(allocator, profile->tree.nodes.count, sizeof *namesakes->leaders),
        .leads_others = usp_alloc(allocator, profile->tree.nodes.count, sizeof(bool)),
        .added_weights.allocator = allocator};
    search s = {namesakes, usp_alloc(allocator, profile->text.entries.count, 1),
                .leaders.allocator = allocator};
    bool has_memory =
        namesakes->leaders && namesakes->leads_others && s.frames_by_name && find_leaders(&s);
    usp_free(allocator, s.frames_by_name);
    usp_map_deinit(&s.leaders);
    return has_memory;
}

void usp_namesakes_deinit(usp_namesakes *namesakes) {
    usp_free(namesakes->added_weights.allocator, namesakes->leaders);
    usp_free(namesakes->added_weights.allocator, namesakes->leads_others);
    usp_map_deinit(&namesakes->added_weights);
}
