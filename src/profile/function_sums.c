/* A function's total is what the whole gains while the walk is under its outermost frames, so
 * recursion counts once. Every report runs this over its whole tree, so the walk does little else.
 */
#include "profile/function_sums.h"

#include "profile/tree_walk.h"

typedef struct adder {
    const usp_profile *profile;
    size_t column;
    const char *state;
    usp_function_sum *sums;
    /* For each frame, the function that it counts for, or `no_row`, which has a spare sum. */
    uint32_t *rows;
    uint32_t no_row;
    uint32_t *outermost_nodes; /* by function: 1 + its outermost node in the walk's stack, or 0 */
} adder;

static void add_self(const adder *a, uint32_t node, uint64_t weight) {
    const usp_call_node *nodes = a->profile->tree.nodes.items;
    while (a->rows[nodes[node].frame] == a->no_row &&
           usp_profile_frame_of(a->profile, node)->kind == USP_FRAME_IS_INLINED)
        node = nodes[node].parent;
    a->sums[a->rows[nodes[node].frame]].self += weight;
}

/* Returns the whole. Both arguments are copies, so that they can stay in registers. */
static uint64_t add_up(const adder a, usp_tree_walk walk) {
    const usp_call_node *nodes = a.profile->tree.nodes.items;
    uint64_t whole = 0;
    bool counts_thread = true;
    while (usp_tree_walk_next(&walk)) {
        const usp_call_node *node = &nodes[walk.node];
        uint32_t function = a.rows[node->frame];
        if (walk.is_leaving) {
            if (a.outermost_nodes[function] == walk.node + 1) {
                a.outermost_nodes[function] = 0;
                a.sums[function].total += whole;
            }
            continue;
        }
        if (a.outermost_nodes[function] == 0) {
            a.outermost_nodes[function] = walk.node + 1;
            a.sums[function].total -= whole;
        }
        if (node->parent == USP_NO_NODE && a.state)
            counts_thread =
                usp_thread_is_in_state(a.profile, &a.profile->frames.items[node->frame], a.state);
        if (node->row && counts_thread) {
            uint64_t weight = usp_call_tree_values(walk.tree, walk.node)[a.column];
            whole += weight;
            add_self(&a, walk.node, weight);
        }
    }
    return whole;
}

bool usp_function_sums_init(usp_function_sums *sums, const usp_profile *profile, size_t column,
                            const char *state, const usp_row_choice *choice) {
    const usp_allocator *allocator = profile->tree.allocator;
    uint32_t count = (uint32_t)profile->functions.count;
    *sums =
        (usp_function_sums){allocator, usp_alloc(allocator, count + 1, sizeof *sums->functions), 0};
    adder a = {.profile = profile,
               .column = column,
               .state = state,
               .sums = sums->functions,
               .rows = usp_alloc(allocator, profile->frames.count, sizeof *a.rows),
               .no_row = count,
               .outermost_nodes = usp_alloc(allocator, count + 1, sizeof *a.outermost_nodes)};
    usp_tree_walk walk;
    bool has_memory =
        usp_tree_walk_init(&walk, &profile->tree) && a.sums && a.rows && a.outermost_nodes;
    for (size_t i = 0; has_memory && i < profile->frames.count; i++) {
        const usp_profile_frame *frame = &profile->frames.items[i];
        a.rows[i] = usp_frame_has_row(profile, frame, choice) ? frame->function : a.no_row;
    }
    if (has_memory)
        sums->whole = add_up(a, walk);
    usp_tree_walk_deinit(&walk);
    usp_free(allocator, a.rows);
    usp_free(allocator, a.outermost_nodes);
    return has_memory;
}

void usp_function_sums_deinit(usp_function_sums *sums) {
    usp_free(sums->allocator, sums->functions);
}
