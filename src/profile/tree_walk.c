#include "profile/tree_walk.h"

bool usp_tree_walk_init(usp_tree_walk *walk, const usp_call_tree *tree) {
    uint32_t *next = usp_alloc(tree->allocator, tree->nodes.count, sizeof *next);
    *walk = (usp_tree_walk){tree, tree->nodes.items, next, USP_NO_NODE, false};
    if (!next)
        return false;
    /* Going backwards, each node is put right after the first of its siblings. */
    for (uint32_t node = (uint32_t)tree->nodes.count; node-- > 0;) {
        uint32_t parent = tree->nodes.items[node].parent;
        uint32_t first = parent == USP_NO_NODE ? 0 : tree->nodes.items[parent].first_child;
        if (node != first) {
            next[node] = next[first];
            next[first] = node;
        }
    }
    return true;
}

void usp_tree_walk_deinit(usp_tree_walk *walk) {
    usp_free(walk->tree->allocator, walk->next_siblings);
}
