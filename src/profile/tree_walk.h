/* Visits the nodes of a call tree depth first, without recursion: each node is entered before its
 * children and left after them. */
#ifndef USP_PROFILE_TREE_WALK_H
#define USP_PROFILE_TREE_WALK_H

#include "profile/call_tree.h"

typedef struct usp_tree_walk {
    const usp_call_tree *tree;
    const usp_call_node *nodes; /* the tree's */
    uint32_t *next_siblings;    /* 0 after the last */
    uint32_t node;              /* USP_NO_NODE outside the tree */
    bool is_leaving;
} usp_tree_walk;

/* False when memory runs out. Deinitialise the walk after a failure too. */
bool usp_tree_walk_init(usp_tree_walk *walk, const usp_call_tree *tree);
void usp_tree_walk_deinit(usp_tree_walk *walk);

/* Enters or leaves the next node. False at the end. */
static inline bool usp_tree_walk_next(usp_tree_walk *walk) {
    if (walk->is_leaving) {
        uint32_t sibling = walk->next_siblings[walk->node];
        if (sibling) {
            walk->node = sibling;
            walk->is_leaving = false;
        } else {
            walk->node = walk->nodes[walk->node].parent;
        }
    } else if (walk->node == USP_NO_NODE) {
        walk->node = walk->tree->nodes.count ? 0 : USP_NO_NODE;
    } else if (walk->nodes[walk->node].first_child) {
        walk->node = walk->nodes[walk->node].first_child;
    } else {
        walk->is_leaving = true;
    }
    return walk->node != USP_NO_NODE;
}

#endif
