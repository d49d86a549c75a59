/* Stacks of numbered frames, with their common outer parts shared. A node is a frame under a
 * parent, and comes after that parent. Start one with its allocator and column count set. */
#ifndef USP_PROFILE_CALL_TREE_H
#define USP_PROFILE_CALL_TREE_H

#include "base/vector.h"

#define USP_NO_NODE UINT32_MAX

typedef struct usp_call_node {
    uint32_t parent; /* USP_NO_NODE for an outermost one */
    uint32_t frame;
    uint32_t row;         /* 1 + the index of its values; 0 if no stack ends here */
    uint32_t first_child; /* 0 if it has none */
} usp_call_node;

typedef struct usp_call_tree {
    const usp_allocator *allocator;
    size_t column_count; /* how many values a stack has */
    USP_VECTOR(usp_call_node) nodes;
    USP_VECTOR(uint64_t) values;
    /* A hash table of nodes. Most nodes are first children, which need no slot. */
    struct usp_call_slot *slots;
    size_t slot_count, used_slots;
} usp_call_tree;

/* For usp_call_tree_descend: gives the child, or USP_NO_NODE when memory runs out. */
uint32_t usp_call_tree_seek_child(usp_call_tree *tree, uint32_t parent, uint32_t frame);

/* Moves `*node` to its child for `frame`, which is added if need be. False when memory runs out. */
static inline bool usp_call_tree_descend(usp_call_tree *tree, uint32_t *node, uint32_t frame) {
    uint32_t parent = *node;
    if (parent != USP_NO_NODE) {
        usp_call_node *nodes = tree->nodes.items;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the parent is one of the nodes */
        uint32_t first = nodes[parent].first_child;
        if (first == 0 && tree->nodes.count < tree->nodes.capacity) {
            *node = nodes[parent].first_child = (uint32_t)tree->nodes.count++;
            nodes[*node] = (usp_call_node){.parent = parent, .frame = frame};
            return true;
        }
        if (first != 0 && nodes[first].frame == frame) {
            *node = first;
            return true;
        }
    }
    uint32_t child = usp_call_tree_seek_child(tree, parent, frame);
    if (child == USP_NO_NODE)
        return false;
    *node = child;
    return true;
}

/* USP_NO_NODE if the parent has no child for that frame. */
uint32_t usp_call_tree_find_child(const usp_call_tree *tree, uint32_t parent, uint32_t frame);

/* Adds to the values of the stack that ends at `node`. False when memory runs out. */
bool usp_call_tree_add(usp_call_tree *tree, uint32_t node, const uint64_t *values);

/* NULL if no stack ends there. */
static inline const uint64_t *usp_call_tree_values(const usp_call_tree *tree, uint32_t node) {
    uint32_t row = tree->nodes.items[node].row;
    return row ? &tree->values.items[(row - 1) * tree->column_count] : NULL;
}

/* Empties the tree, but keeps its memory. */
void usp_call_tree_clear(usp_call_tree *tree);
void usp_call_tree_deinit(usp_call_tree *tree);

#endif
