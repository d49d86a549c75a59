#include "profile/call_tree.h"

#include "base/map.h"

enum { FIRST_SLOT_COUNT = 1024, MAX_NODES = 1 << 30 };

/* A slot keeps its hash so that a probe need not read other nodes, which are seldom in the
 * cache. */
typedef struct usp_call_slot {
    uint32_t node; /* 1 + its index; 0 if the slot is free */
    uint32_t hash;
} slot;

static uint32_t hash_of(uint32_t parent, uint32_t frame) {
    return (uint32_t)usp_hash_u64((uint64_t)parent << 32 | frame);
}

/* The child's slot, or the free one where it belongs. */
static slot *probe(const usp_call_tree *tree, uint32_t parent, uint32_t frame) {
    size_t mask = tree->slot_count - 1;
    uint32_t hash = hash_of(parent, frame);
    size_t at = hash & mask;
    for (; tree->slots[at].node; at = (at + 1) & mask) {
        const usp_call_node *node = &tree->nodes.items[tree->slots[at].node - 1];
        if (tree->slots[at].hash == hash && node->parent == parent && node->frame == frame)
            break;
    }
    return &tree->slots[at];
}

static bool grow(usp_call_tree *tree) {
    size_t count = tree->slot_count ? tree->slot_count * 2 : FIRST_SLOT_COUNT;
    slot *slots = usp_alloc(tree->allocator, count, sizeof *slots);
    if (!slots)
        return false;
    for (const slot *old = tree->slots; tree->slots && old < tree->slots + tree->slot_count;
         old++) {
        if (!old->node)
            continue;
        size_t at = old->hash & (count - 1);
        while (slots[at].node)
            at = (at + 1) & (count - 1);
        slots[at] = *old;
    }
    usp_free(tree->allocator, tree->slots);
    tree->slots = slots;
    tree->slot_count = count;
    return true;
}

static uint32_t add_child(usp_call_tree *tree, uint32_t parent, uint32_t frame) {
    bool is_added =
        tree->nodes.count < MAX_NODES &&
        usp_vector_push(tree->allocator, &tree->nodes, (usp_call_node){parent, frame, 0, 0});
    return is_added ? (uint32_t)tree->nodes.count - 1 : USP_NO_NODE;
}

uint32_t usp_call_tree_seek_child(usp_call_tree *tree, uint32_t parent, uint32_t frame) {
    if (parent != USP_NO_NODE && tree->nodes.items[parent].first_child == 0) {
        uint32_t child = add_child(tree, parent, frame);
        if (child != USP_NO_NODE)
            tree->nodes.items[parent].first_child = child;
        return child;
    }
    if (tree->used_slots >= tree->slot_count / 4 * 3 && !grow(tree))
        return USP_NO_NODE;
    slot *found = probe(tree, parent, frame);
    if (found->node == 0) {
        uint32_t child = add_child(tree, parent, frame);
        if (child == USP_NO_NODE)
            return USP_NO_NODE;
        *found = (slot){child + 1, hash_of(parent, frame)};
        tree->used_slots++;
    }
    return found->node - 1;
}

uint32_t usp_call_tree_find_child(const usp_call_tree *tree, uint32_t parent, uint32_t frame) {
    uint32_t first = parent == USP_NO_NODE ? 0 : tree->nodes.items[parent].first_child;
    if (first && tree->nodes.items[first].frame == frame)
        return first;
    uint32_t found = tree->slot_count ? probe(tree, parent, frame)->node : 0;
    return found ? found - 1 : USP_NO_NODE;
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
