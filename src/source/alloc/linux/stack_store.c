#include "source/alloc/linux/stack_store.h"

#include "os/thread.h"

/* A root has no entry, and its place is the stack's end. Nodes are compared as bytes, so this
 * struct has no padding. */
typedef struct node {
    uint64_t owner, place;
    uint32_t parent, depth;
    uint32_t kind, method;
} node;

static usp_entry entry_of(const node *n) {
    return (usp_entry){.owner.any = (void *)(uintptr_t)n->owner,
                       .place = n->place,
                       .kind = (usp_owner_kind)n->kind,
                       .method = (usp_method)n->method};
}

void usp_stack_store_init(usp_stack_store *store, const usp_allocator *allocator) {
    *store = (usp_stack_store){.allocator = allocator};
    usp_interner_init(&store->nodes, allocator);
}

void usp_stack_store_deinit(usp_stack_store *store) {
    for (uint32_t i = 0; i < store->times.count; i++) {
        usp_entry entry = entry_of(usp_interner_get(&store->nodes, i));
        usp_entries_release(&entry, 1);
    }
    usp_interner_deinit(&store->nodes);
    usp_vector_deinit(store->allocator, &store->times);
    usp_vector_deinit(store->allocator, &store->trail);
    usp_vector_deinit(store->allocator, &store->entries);
}

static bool is_same_entry(const usp_entry *a, const usp_entry *b) {
    return a->owner.any == b->owner.any && a->place == b->place && a->kind == b->kind &&
           a->method == b->method;
}

/* Makes `entry` the trail's step at `depth`. If it is that step already, the deeper steps stay. */
static bool descend(usp_stack_store *store, size_t depth, const usp_entry *entry, uint64_t time) {
    usp_trail_entry *step = &store->trail.items[depth];
    if (depth < store->trail.count && is_same_entry(&step->entry, entry))
        return true;
    store->trail.count = depth;
    node added = {(uintptr_t)entry->owner.any,
                  entry->place,
                  depth ? step[-1].node : 0,
                  (uint32_t)depth,
                  entry->kind,
                  entry->method};
    step->entry = *entry;
    if (!usp_vector_reserve(store->allocator, &store->times, store->times.count + 1) ||
        !usp_interner_add(&store->nodes, &added, sizeof added, &step->node))
        return false;
    if (step->node == store->times.count) {
        store->times.items[store->times.count++] = time;
        usp_entries_retain(entry, 1);
    }
    store->trail.count++;
    return true;
}

bool usp_stack_store_add(usp_stack_store *store, const usp_stack *stack, uint32_t *number) {
    uint64_t now = usp_monotonic_ns();
    if (!usp_vector_reserve(store->allocator, &store->trail, stack->count + 1) ||
        !descend(store, 0, &(usp_entry){.place = stack->end}, now))
        return false;
    for (size_t i = 0; i < stack->count; i++)
        if (!descend(store, i + 1, &stack->entries[i], now))
            return false;
    *number = store->trail.items[stack->count].node;
    return true;
}

bool usp_stack_store_fetch(usp_stack_store *store, uint32_t number, usp_stack *stack,
                           uint64_t *time) {
    const node *n = usp_interner_get(&store->nodes, number);
    size_t count = n->depth;
    if (!usp_vector_reserve(store->allocator, &store->entries, count))
        return false;
    for (; n->depth > 0; n = usp_interner_get(&store->nodes, n->parent))
        store->entries.items[n->depth - 1] = entry_of(n);
    *stack = (usp_stack){store->entries.items, count, .end = (usp_stack_end)n->place};
    *time = store->times.items[number];
    return true;
}
