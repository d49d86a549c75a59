#include "profile/endings.h"

#include "profile/columns.h"

/* What the stack that ends at a node holds. */
typedef struct stack_facts {
    usp_stack_end end;
    bool has_code;
    uint32_t module_name; /* of its outermost code */
} stack_facts;

static usp_stack_end end_of_mark(const char *name) {
    for (usp_stack_end end = 0; end < USP_STACK_END_LIMIT; end++) {
        char mark[USP_MARK_NAME_SIZE];
        if (strcmp(name, usp_format_mark(end, mark)) == 0)
            return end;
    }
    return USP_END_ROOT;
}

static void learn(const usp_profile *profile, const usp_profile_frame *frame, stack_facts *stack) {
    if (frame->kind == USP_FRAME_IS_MARK && stack->end == USP_END_ROOT)
        stack->end = end_of_mark(usp_profile_text(profile, usp_profile_name_of(profile, frame)));
    if (usp_frame_is_code(frame) && !stack->has_code && !usp_frame_is_in_language(profile, frame)) {
        bool is_in_kernel =
            frame->owner != USP_NO_OWNER && profile->modules.items[frame->owner].is_kernel;
        stack->has_code = true;
        stack->module_name =
            is_in_kernel ? 0 : profile->functions.items[frame->function].module_name;
    }
}

bool usp_profile_count_endings(usp_profile *profile) {
    const usp_call_tree *tree = &profile->tree;
    stack_facts *stacks = usp_alloc(tree->allocator, tree->nodes.count, sizeof *stacks);
    usp_map numbers = {.allocator = tree->allocator};
    bool has_memory = stacks != NULL;
    profile->quality.endings.count = 0;
    for (uint32_t node = 0; has_memory && node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        stacks[node] = parent == USP_NO_NODE ? (stack_facts){.end = USP_END_ROOT} : stacks[parent];
        learn(profile, usp_profile_frame_of(profile, node), &stacks[node]);
        const uint64_t *values = usp_call_tree_values(tree, node);
        if (values && stacks[node].end != USP_END_ROOT)
            has_memory = usp_profile_count_ending(
                profile, &numbers,
                (usp_profile_ending){stacks[node].end, stacks[node].module_name, values[0]});
    }
    /* The first column may hold weights, so a number of samples is found in proportion to it. */
    uint64_t whole = usp_profile_whole(profile, 0);
    for (size_t i = 0; i < profile->quality.endings.count; i++) {
        uint64_t *samples = &profile->quality.endings.items[i].samples;
        *samples = usp_scale(profile->sample_count, *samples, whole);
    }
    usp_map_deinit(&numbers);
    usp_free(tree->allocator, stacks);
    return has_memory;
}
