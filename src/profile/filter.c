#include "profile/filter.h"

#include "profile/columns.h"
#include "profile/time_range.h"

/* What has been found of a name, or of all the names in a stack. */
enum { IS_KNOWN = 1, IS_IN_FOCUS = 2, IS_DROPPED = 4 };

typedef struct filter {
    const usp_view *view;
    usp_profile *profile;
    usp_time_range range;
    uint8_t *of_text, *of_node;
    uint32_t *kept_nodes; /* for each node, its number in `kept`; USP_NO_NODE if it is dropped */
    uint64_t *values;     /* room for the values of one stack */
    usp_call_tree kept;
} filter;

static usp_status search(const usp_patterns *patterns, const char *text, bool *matches,
                         usp_error *err) {
    *matches = false;
    for (size_t i = 0; i < patterns->count && !*matches; i++)
        USP_TRY(usp_pattern_search(patterns->items[i], text, matches, err));
    return USP_OK;
}

static usp_status judge_name(filter *f, uint32_t name, usp_error *err) {
    if (f->of_text[name])
        return USP_OK;
    bool is_in_focus = false;
    bool is_ignored = false;
    USP_TRY(search(&f->view->focus, usp_profile_text(f->profile, name), &is_in_focus, err));
    USP_TRY(search(&f->view->ignore, usp_profile_text(f->profile, name), &is_ignored, err));
    f->of_text[name] = IS_KNOWN | (is_ignored ? IS_DROPPED : 0) |
                       (is_in_focus || f->view->focus.count == 0 ? IS_IN_FOCUS : 0);
    return USP_OK;
}

static usp_status judge_thread(const filter *f, const usp_profile_frame *frame, bool *is_kept,
                               usp_error *err) {
    const usp_profile *profile = f->profile;
    const usp_patterns *patterns = &f->view->threads;
    *is_kept = !f->view->state || usp_thread_is_in_state(profile, frame, f->view->state);
    if (!*is_kept || patterns->count == 0)
        return USP_OK;
    USP_TRY(search(patterns, usp_profile_text(profile, usp_profile_name_of(profile, frame)),
                   is_kept, err));
    if (*is_kept || frame->owner == USP_NO_OWNER)
        return USP_OK;
    return search(patterns, usp_profile_text(profile, profile->threads.items[frame->owner].name),
                  is_kept, err);
}

static usp_status judge_stacks(filter *f, usp_error *err) {
    const usp_profile *profile = f->profile;
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        const usp_profile_frame *frame = usp_profile_frame_of(profile, node);
        uint32_t parent = profile->tree.nodes.items[node].parent;
        uint32_t name = usp_profile_name_of(profile, frame);
        bool is_kept = true;
        USP_TRY(judge_name(f, name, err));
        if (frame->kind == USP_FRAME_IS_THREAD)
            USP_TRY(judge_thread(f, frame, &is_kept, err));
        f->of_node[node] = (uint8_t)(f->of_text[name] | (is_kept ? 0 : IS_DROPPED) |
                                     (parent == USP_NO_NODE ? 0 : f->of_node[parent]));
    }
    return USP_OK;
}

/* Fills `values` if the node ends a stack that is kept. */
static bool keeps_stack(filter *f, uint32_t node) {
    const usp_call_tree *tree = &f->profile->tree;
    const uint64_t *values = usp_call_tree_values(tree, node);
    if (!values || (f->of_node[node] & (IS_IN_FOCUS | IS_DROPPED)) != IS_IN_FOCUS)
        return false;
    memcpy(f->values, values, tree->column_count * sizeof *values);
    return usp_time_range_cut(&f->range, node, f->values, tree->column_count);
}

static bool copy_kept_stacks(filter *f) {
    const usp_call_node *nodes = f->profile->tree.nodes.items;
    uint32_t count = (uint32_t)f->profile->tree.nodes.count;
    memset(f->kept_nodes, 0xff, count * sizeof *f->kept_nodes);
    /* Going backwards, a node is marked as needed before its parent's turn. */
    for (uint32_t node = count; node-- > 0;) {
        if (keeps_stack(f, node))
            f->kept_nodes[node] = 0;
        if (f->kept_nodes[node] == 0 && nodes[node].parent != USP_NO_NODE)
            f->kept_nodes[nodes[node].parent] = 0;
    }
    for (uint32_t node = 0; node < count; node++) {
        uint32_t *kept = &f->kept_nodes[node];
        if (*kept == USP_NO_NODE)
            continue;
        *kept = nodes[node].parent == USP_NO_NODE ? USP_NO_NODE : f->kept_nodes[nodes[node].parent];
        if (!usp_call_tree_descend(&f->kept, kept, nodes[node].frame) ||
            (keeps_stack(f, node) && !usp_call_tree_add(&f->kept, *kept, f->values)))
            return false;
    }
    return true;
}

static void replace_stacks(filter *f) {
    usp_profile *profile = f->profile;
    usp_time_range_cut_timeline(&f->range, profile);
    size_t count = 0;
    for (size_t i = 0; i < profile->timeline.count; i++) {
        usp_timed_sample timed = profile->timeline.items[i];
        timed.node = f->kept_nodes[timed.node];
        if (timed.node != USP_NO_NODE && usp_call_tree_values(&f->kept, timed.node))
            profile->timeline.items[count++] = timed;
    }
    profile->timeline.count = count;
    usp_call_tree dropped = profile->tree;
    profile->tree = f->kept;
    f->kept = dropped;
}

static usp_status run(filter *f, usp_error *err) {
    if (!f->of_text || !f->of_node || !f->kept_nodes || !f->values ||
        !usp_time_range_init(&f->range, f->profile, f->view->since, f->view->until))
        return usp_fail_memory(err);
    USP_TRY(judge_stacks(f, err));
    if (!copy_kept_stacks(f))
        return usp_fail_memory(err);
    replace_stacks(f);
    return USP_OK;
}

usp_status usp_filter_stacks(const usp_view *view, usp_profile *profile, usp_error *err) {
    const usp_call_tree *tree = &profile->tree;
    const usp_allocator *allocator = tree->allocator;
    filter f = {
        .view = view,
        .profile = profile,
        .of_text = usp_alloc(allocator, profile->text.entries.count, sizeof *f.of_text),
        .of_node = usp_alloc(allocator, tree->nodes.count, sizeof *f.of_node),
        .kept_nodes = usp_alloc(allocator, tree->nodes.count, sizeof *f.kept_nodes),
        .values = usp_alloc(allocator, tree->column_count, sizeof *f.values),
        .kept = {.allocator = allocator, .column_count = tree->column_count},
    };
    usp_status status = run(&f, err);
    usp_time_range_deinit(&f.range);
    usp_call_tree_deinit(&f.kept);
    usp_free(allocator, f.of_text);
    usp_free(allocator, f.of_node);
    usp_free(allocator, f.kept_nodes);
    usp_free(allocator, f.values);
    return status;
}
