#include "profile/call_tree.h"

#include "base/bytes.h"
#include "base/map.h"

enum { FIRST_SLOT_COUNT = 1024, MAX_NODES = 1 << 30 };

/* The child's slot, or the free one where it belongs. */
static uint32_t *probe(const usp_call_tree *tree, uint32_t parent, uint32_t frame) {
    size_t mask = tree->slot_count - 1;
    size_t at = (size_t)usp_hash_u64((uint64_t)parent << 32 | frame) & mask;
    for (; tree->slots[at]; at = (at + 1) & mask) {
        const usp_call_node *node = &tree->nodes.items[tree->slots[at] - 1];
        if (node->parent == parent && node->frame == frame)
            break;
    }
    return &tree->slots[at];
}

static bool grow(usp_call_tree *tree) {
    usp_call_tree grown = *tree;
    grown.slot_count = tree->slot_count ? tree->slot_count * 2 : FIRST_SLOT_COUNT;
    grown.slots = usp_alloc(tree->allocator, grown.slot_count, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < tree->slot_count; i++) {
        const usp_call_node *node = tree->slots[i] ? &tree->nodes.items[tree->slots[i] - 1] : NULL;
        if (node)
            *probe(&grown, node->parent, node->frame) = tree->slots[i];
    }
    usp_free(tree->allocator, tree->slots);
    *tree = grown;
    return true;
}

static bool add_child(usp_call_tree *tree, uint32_t parent, uint32_t frame) {
    return tree->nodes.count < MAX_NODES &&
           usp_vector_push(tree->allocator, &tree->nodes, (usp_call_node){parent, frame, 0, 0});
}

bool usp_call_tree_descend(usp_call_tree *tree, uint32_t *node, uint32_t frame) {
    if (*node != USP_NO_NODE) {
        uint32_t first = tree->nodes.items[*node].first_child;
        if (first == 0) {
            if (!add_child(tree, *node, frame))
                return false;
            first = tree->nodes.items[*node].first_child = (uint32_t)tree->nodes.count - 1;
        }
        if (tree->nodes.items[first].frame == frame) {
            *node = first;
            return true;
        }
    }
    if (tree->used_slots >= tree->slot_count / 2 && !grow(tree))
        return false;
    uint32_t *slot = probe(tree, *node, frame);
    if (*slot == 0) {
        if (!add_child(tree, *node, frame))
            return false;
        *slot = (uint32_t)tree->nodes.count;
        tree->used_slots++;
    }
    *node = *slot - 1;
    return true;
}

uint32_t usp_call_tree_find_child(const usp_call_tree *tree, uint32_t parent, uint32_t frame) {
    uint32_t first = parent == USP_NO_NODE ? 0 : tree->nodes.items[parent].first_child;
    if (first && tree->nodes.items[first].frame == frame)
        return first;
    uint32_t slot = tree->slot_count ? *probe(tree, parent, frame) : 0;
    return slot ? slot - 1 : USP_NO_NODE;
}

bool usp_call_tree_add(usp_call_tree *tree, uint32_t node, const uint64_t *values) {
    uint32_t *row = &tree->nodes.items[node].row;
    size_t columns = tree->column_count;
    if (*row == 0) {
        if (!usp_vector_reserve(tree->allocator, &tree->values, tree->values.count + columns))
            return false;
        memset(tree->values.items + tree->values.count, 0, columns * sizeof *values);
        tree->values.count += columns;
        *row = (uint32_t)(tree->values.count / columns);
    }
    for (size_t i = 0; i < columns; i++)
        tree->values.items[(*row - 1) * columns + i] += values[i];
    return true;
}

void usp_call_tree_clear(usp_call_tree *tree) {
    tree->nodes.count = tree->values.count = tree->used_slots = 0;
    if (tree->slots)
        memset(tree->slots, 0, tree->slot_count * sizeof *tree->slots);
}

void usp_call_tree_deinit(usp_call_tree *tree) {
    usp_vector_deinit(tree->allocator, &tree->nodes);
    usp_vector_deinit(tree->allocator, &tree->values);
    usp_free(tree->allocator, tree->slots);
    *tree = (usp_call_tree){.allocator = tree->allocator, .column_count = tree->column_count};
}
