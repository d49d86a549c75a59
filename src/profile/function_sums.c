#include "profile/function_sums.h"

#include "profile/tree_walk.h"

/* A frame that has a row, in the stack that the walk is in. */
typedef struct open_frame {
    uint32_t node, function;
    bool is_outermost; /* of its function's frames, so that recursion counts once */
    uint64_t whole_before;
} open_frame;

typedef struct adder {
    usp_function_sums *sums;
    const usp_profile *profile;
    size_t column;
    const char *state;
    const usp_row_choice *choice;
    bool counts_thread; /* the one that the walk is in */
    bool *is_open;      /* for each function */
    USP_VECTOR(open_frame) open;
} adder;

static bool enter(adder *a, uint32_t node) {
    usp_function_sums *sums = a->sums;
    const usp_profile_frame *frame = usp_profile_frame_of(a->profile, node);
    if (frame->kind == USP_FRAME_IS_THREAD)
        a->counts_thread = !a->state || usp_thread_is_in_state(a->profile, frame, a->state);
    if (usp_frame_has_row(a->profile, frame, a->choice)) {
        open_frame opened = {node, frame->function, !a->is_open[frame->function], sums->whole};
        if (!usp_vector_push(sums->allocator, &a->open, opened))
            return false;
        a->is_open[frame->function] = true;
    }
    const uint64_t *values = usp_call_tree_values(&a->profile->tree, node);
    if (!values || !a->counts_thread)
        return true;
    sums->whole += values[a->column];
    if (a->open.count && usp_frame_is_code(frame))
        sums->functions[a->open.items[a->open.count - 1].function].self += values[a->column];
    return true;
}

static void leave(adder *a, uint32_t node) {
    if (a->open.count == 0 || a->open.items[a->open.count - 1].node != node)
        return;
    const open_frame *closed = &a->open.items[--a->open.count];
    if (closed->is_outermost) {
        a->sums->functions[closed->function].total += a->sums->whole - closed->whole_before;
        a->is_open[closed->function] = false;
    }
}

bool usp_function_sums_init(usp_function_sums *sums, const usp_profile *profile, size_t column,
                            const char *state, const usp_row_choice *choice) {
    const usp_allocator *allocator = profile->tree.allocator;
    *sums = (usp_function_sums){
        allocator, usp_alloc(allocator, profile->functions.count, sizeof *sums->functions), 0};
    adder a = {
        sums,   profile,
        column, state,
        choice, .is_open = usp_alloc(allocator, profile->functions.count, sizeof *a.is_open)};
    usp_tree_walk walk;
    bool has_memory = usp_tree_walk_init(&walk, &profile->tree) && sums->functions && a.is_open;
    while (has_memory && usp_tree_walk_next(&walk)) {
        if (walk.is_leaving)
            leave(&a, walk.node);
        else
            has_memory = enter(&a, walk.node);
    }
    usp_tree_walk_deinit(&walk);
    usp_free(allocator, a.is_open);
    usp_vector_deinit(allocator, &a.open);
    return has_memory;
}

void usp_function_sums_deinit(usp_function_sums *sums) {
    usp_free(sums->allocator, sums->functions);
}
