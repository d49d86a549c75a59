#include "profile/jit_functions.h"

#include "base/sorted.h"
#include "profile/distinct_keys.h"

/* What a node of the old tree has become, for samples from `since` to before `until`. */
typedef struct translation {
    uint64_t since, until;
    uint32_t node;
    bool is_doubtful; /* the name of one of the stack's functions is in doubt */
} translation;

/* What one of the old tree's keys has last been found to be. */
typedef struct found_key {
    usp_jit_match match;
    uint32_t old_key, new_key;
    bool has_new_key;
} found_key;

typedef struct rebuilder {
    usp_tally *tally;
    found_key *keys; /* the old nodes have indexes of these as their frames */
    usp_call_tree tree;
    translation *translations; /* for each old node; zeroed, they hold for no time */
    USP_VECTOR(uint32_t) path; /* old nodes that wait to be translated, innermost first */
} rebuilder;

static void look_up(const usp_tally *tally, found_key *key, uint64_t time) {
    key->match = (usp_jit_match){.until = USP_NEVER};
    if (key->old_key < USP_FIRST_FREE_KEY) {
        usp_entry entry = usp_entry_keys_resolve(&tally->keys, key->old_key);
        key->match = usp_entry_find_jit_function(&entry, time);
    }
    key->new_key = key->old_key;
    key->has_new_key = !key->match.code;
}

/* Looks each key up once, in the order of the code, which keeps a JIT's list in the CPU's cache. */
static bool look_up_all(rebuilder *r, usp_distinct_keys *distinct) {
    usp_tally *tally = r->tally;
    if (!usp_distinct_keys_number(distinct, &tally->tree) ||
        !usp_sort_by_high_half(distinct->allocator, distinct->list.items, distinct->list.count))
        return false;
    r->keys = usp_resize(distinct->allocator, NULL, distinct->list.count, sizeof *r->keys);
    for (size_t i = 0; r->keys && i < distinct->list.count; i++) {
        found_key *key = &r->keys[(uint32_t)distinct->list.items[i]];
        key->old_key = (uint32_t)(distinct->list.items[i] >> 32);
        look_up(tally, key, tally->times.count ? tally->times.items[0] : 0);
    }
    return r->keys != NULL;
}

/* Moves `stack` from the translation of a node's parent to that of the node, which has this key. */
static bool translate_key(rebuilder *r, found_key *key, uint64_t time, translation *stack) {
    if (time < key->match.since || time >= key->match.until)
        look_up(r->tally, key, time);
    if (!key->has_new_key) {
        usp_entry entry = usp_entry_keys_resolve(&r->tally->keys, key->old_key);
        entry.kind = USP_OWNER_JIT_FUNCTION;
        entry.owner.jit_function = key->match.code;
        if (!usp_entry_keys_add(&r->tally->keys, &entry, &key->new_key))
            return false;
        key->has_new_key = true;
    }
    stack->since = usp_max(stack->since, key->match.since);
    stack->until = usp_min(stack->until, key->match.until);
    stack->is_doubtful |= key->match.is_doubtful;
    return usp_call_tree_descend(&r->tree, &stack->node, key->new_key);
}

static bool holds_at(const translation *known, uint64_t time) {
    return known->since <= time && time < known->until;
}

static bool translate_stack(rebuilder *r, uint32_t node, uint64_t time, translation *stack) {
    const usp_call_node *nodes = r->tally->tree.nodes.items;
    for (; node != USP_NO_NODE && !holds_at(&r->translations[node], time);
         node = nodes[node].parent)
        if (!usp_vector_push(r->tree.allocator, &r->path, node))
            return false;
    *stack = node == USP_NO_NODE ? (translation){.until = USP_NEVER, .node = USP_NO_NODE}
                                 : r->translations[node];
    while (r->path.count) {
        node = r->path.items[--r->path.count];
        if (!translate_key(r, &r->keys[nodes[node].frame], time, stack))
            return false;
        r->translations[node] = *stack;
    }
    return true;
}

/* A stack that was counted without a time gets time 0, at which only undated functions exist. */
static bool move_values(rebuilder *r, uint32_t node, const uint64_t *values, uint32_t *new_node) {
    usp_tally *tally = r->tally;
    const usp_call_node *old = &tally->tree.nodes.items[node];
    uint32_t key = r->keys[old->frame].old_key;
    bool is_time = old->parent != USP_NO_NODE && key >= USP_FIRST_FREE_KEY;
    uint64_t time = is_time ? tally->times.items[key - USP_FIRST_FREE_KEY] : 0;
    translation stack;
    if (!translate_stack(r, is_time ? old->parent : node, time, &stack))
        return false;
    *new_node = stack.node;
    if (stack.is_doubtful)
        tally->samples_with_doubtful_names += values[tally->tree.column_count - 1];
    return usp_call_tree_add(&r->tree, stack.node, values);
}

static bool rebuild(rebuilder *r, uint32_t *new_nodes) {
    usp_tally *tally = r->tally;
    for (uint32_t node = 0; node < tally->tree.nodes.count; node++) {
        const uint64_t *values = usp_call_tree_values(&tally->tree, node);
        if (values && !move_values(r, node, values, &new_nodes[node]))
            return false;
    }
    for (size_t i = 0; i < tally->timeline.count; i++)
        tally->timeline.items[i].node = new_nodes[tally->timeline.items[i].node];
    usp_call_tree old = tally->tree;
    tally->tree = r->tree;
    r->tree = old;
    return true;
}

bool usp_tally_find_jit_functions(usp_tally *tally) {
    bool has_jit = false;
    for (size_t i = 0; i < tally->keys.owners.count; i++) {
        const usp_entry *entry = &tally->keys.owners.items[i].entry;
        has_jit |= entry->kind == USP_OWNER_JIT;
        if (entry->kind == USP_OWNER_JIT && !usp_jit_read(entry->owner.jit))
            return false;
    }
    if (!has_jit)
        return true;
    const usp_allocator *allocator = tally->tree.allocator;
    size_t count = tally->tree.nodes.count;
    rebuilder r = {.tally = tally,
                   .tree = {.allocator = allocator, .column_count = tally->tree.column_count},
                   .translations = usp_alloc(allocator, count, sizeof *r.translations)};
    uint32_t *new_nodes = usp_alloc(allocator, count, sizeof *new_nodes);
    usp_distinct_keys distinct = {.allocator = allocator};
    bool has_memory =
        r.translations && new_nodes && look_up_all(&r, &distinct) && rebuild(&r, new_nodes);
    usp_distinct_keys_deinit(&distinct);
    usp_free(allocator, r.keys);
    usp_free(allocator, new_nodes);
    usp_free(allocator, r.translations);
    usp_vector_deinit(allocator, &r.path);
    usp_call_tree_deinit(&r.tree);
    return has_memory;
}
