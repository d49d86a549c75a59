#include "profile/first_names.h"

static const char *name_at(const usp_profile *profile, uint32_t node) {
    return usp_profile_text(profile,
                            usp_profile_name_of(profile, usp_profile_frame_of(profile, node)));
}

static bool is_root_without_process(const usp_profile *profile, uint32_t node) {
    return usp_node_is_thread(profile, node) && strcmp(name_at(profile, node), USP_NO_PROCESS) == 0;
}

static bool lacks_processes(const usp_profile *profile) {
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++)
        if (is_root_without_process(profile, node))
            return true;
    return false;
}

/* The keys of `processes` become the witness's names of processes, in the profile's text. */
static bool list_processes(usp_profile *profile, const usp_profile *witness, usp_map *processes) {
    for (uint32_t node = 0; node < witness->tree.nodes.count; node++) {
        uint32_t name = 0;
        if (usp_node_is_thread(witness, node) &&
            (!usp_profile_add_text(profile, name_at(witness, node), &name) ||
             !usp_map_insert(processes, name)))
            return false;
    }
    return true;
}

/* Adds to `tree` the start of a stack that had no process and began at the node `first`. */
static bool start_stack(usp_profile *profile, usp_map *processes, uint32_t first,
                        usp_call_tree *tree, uint32_t *new_node) {
    const usp_call_node *nodes = profile->tree.nodes.items;
    uint32_t name = usp_profile_name_of(profile, usp_profile_frame_of(profile, first));
    uint32_t process = 0;
    *new_node = USP_NO_NODE;
    if (usp_map_find(processes, name))
        return usp_profile_find_thread(profile, (usp_profile_thread){.process_name = name}, 0,
                                       &process) &&
               usp_call_tree_descend(tree, new_node, process);
    return usp_call_tree_descend(tree, new_node, nodes[nodes[first].parent].frame) &&
           usp_call_tree_descend(tree, new_node, nodes[first].frame);
}

/* `new_nodes` receives each node's number in `tree`. */
static bool copy_stacks(usp_profile *profile, usp_map *processes, usp_call_tree *tree,
                        uint32_t *new_nodes) {
    bool has_memory = true;
    for (uint32_t node = 0; has_memory && node < profile->tree.nodes.count; node++) {
        const usp_call_node *old = &profile->tree.nodes.items[node];
        const uint64_t *values = usp_call_tree_values(&profile->tree, node);
        new_nodes[node] = usp_node_is_thread(profile, node) ? USP_NO_NODE : new_nodes[old->parent];
        if (!usp_node_is_thread(profile, node) && is_root_without_process(profile, old->parent))
            has_memory = start_stack(profile, processes, node, tree, &new_nodes[node]);
        else if (values || !is_root_without_process(profile, node))
            has_memory = usp_call_tree_descend(tree, &new_nodes[node], old->frame);
        has_memory = has_memory && (!values || usp_call_tree_add(tree, new_nodes[node], values));
    }
    return has_memory;
}

bool usp_profile_recognise_processes(usp_profile *profile, const usp_profile *witness) {
    /* A profile with times is not from folded stacks. */
    if (profile->timeline.count || !lacks_processes(profile))
        return true;
    const usp_allocator *allocator = profile->tree.allocator;
    usp_map processes = {.allocator = allocator};
    usp_call_tree tree = {.allocator = allocator, .column_count = profile->tree.column_count};
    uint32_t *new_nodes = usp_alloc(allocator, profile->tree.nodes.count, sizeof *new_nodes);
    bool has_memory = new_nodes && list_processes(profile, witness, &processes) &&
                      copy_stacks(profile, &processes, &tree, new_nodes);
    usp_call_tree_deinit(has_memory ? &profile->tree : &tree);
    if (has_memory)
        profile->tree = tree;
    usp_map_deinit(&processes);
    usp_free(allocator, new_nodes);
    return has_memory;
}
