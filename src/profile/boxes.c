#include "profile/boxes.h"

#include "profile/columns.h"

#include <stdlib.h>

/* A function's first frame stands for all its frames. A process and a function that share a name
 * stay apart. */
static bool merge_functions(const usp_profile *profile, usp_call_tree *tree) {
    uint32_t *firsts = usp_alloc(tree->allocator, profile->functions.count, 2 * sizeof *firsts);
    uint32_t *replacements = usp_alloc(tree->allocator, profile->frames.count, sizeof *firsts);
    bool has_memory = firsts && replacements;
    for (uint32_t i = 0; has_memory && i < profile->frames.count; i++) {
        const usp_profile_frame *frame = &profile->frames.items[i];
        uint32_t *first = &firsts[2 * (size_t)frame->function + usp_frame_is_code(frame)];
        *first = *first ? *first : 1 + i;
        replacements[i] = *first - 1;
    }
    has_memory = has_memory && usp_profile_merge_frames(profile, replacements, tree);
    usp_free(tree->allocator, firsts);
    usp_free(tree->allocator, replacements);
    return has_memory;
}

static bool add_totals(usp_boxes *boxes) {
    const usp_call_tree *tree = &boxes->tree;
    size_t columns = tree->column_count;
    boxes->totals = usp_alloc(tree->allocator, tree->nodes.count, columns * sizeof *boxes->totals);
    for (uint32_t node = (uint32_t)tree->nodes.count; boxes->totals && node-- > 0;) {
        const uint64_t *values = usp_call_tree_values(tree, node);
        uint32_t parent = tree->nodes.items[node].parent;
        for (size_t i = 0; i < columns; i++) {
            boxes->totals[node * columns + i] += values ? values[i] : 0;
            if (parent != USP_NO_NODE)
                boxes->totals[parent * columns + i] += boxes->totals[node * columns + i];
        }
    }
    return boxes->totals != NULL;
}

/* `all` receives a box for each node, without its place. */
static void measure(const usp_boxes *boxes, const usp_profile *profile,
                    const usp_box_options *options, usp_box *all) {
    const usp_call_tree *tree = &boxes->tree;
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        const usp_profile_frame *frame = &profile->frames.items[tree->nodes.items[node].frame];
        all[node] =
            (usp_box){.name = usp_profile_text(profile, usp_profile_name_of(profile, frame)),
                      .frame = frame,
                      .totals = &boxes->totals[node * tree->column_count],
                      .depth = parent == USP_NO_NODE ? 0 : all[parent].depth + 1,
                      .node = node,
                      .parent = parent};
    }
    for (size_t i = 0; i < options->column_count; i++) {
        size_t column = options->first_column + i;
        double whole = (double)usp_profile_whole(profile, column) * (double)options->column_count;
        for (size_t node = 0; whole > 0 && node < tree->nodes.count; node++)
            all[node].width += (double)all[node].totals[column] / whole;
    }
}

/* In this order a box comes after its parent, and beside its siblings. */
static int by_caller_and_name(const void *first, const void *second) {
    const usp_box *a = first;
    const usp_box *b = second;
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    return order ? order : (a->node > b->node) - (a->node < b->node);
}

static bool place(usp_boxes *boxes, const usp_box_options *options, usp_box *all) {
    for (size_t node = 0; node < boxes->tree.nodes.count; node++) {
        if (all[node].width < options->least_width)
            continue;
        if (all[node].depth >= options->most_rows)
            boxes->is_cut = true;
        else if (!usp_vector_push(boxes->tree.allocator, &boxes->list, all[node]))
            return false;
    }
    usp_box *list = boxes->list.items;
    if (boxes->list.count)
        qsort(list, boxes->list.count, sizeof *list, by_caller_and_name);
    for (size_t i = 0; i < boxes->list.count; i++) {
        if (i > 0 && list[i - 1].parent == list[i].parent)
            list[i].left = list[i - 1].left + list[i - 1].width;
        else if (list[i].parent != USP_NO_NODE)
            list[i].left = all[list[i].parent].left;
        all[list[i].node].left = list[i].left;
        boxes->row_count = list[i].depth + 1;
    }
    return true;
}

bool usp_boxes_init(usp_boxes *boxes, const usp_profile *profile, const usp_box_options *options) {
    const usp_allocator *allocator = profile->tree.allocator;
    *boxes =
        (usp_boxes){.tree = {.allocator = allocator, .column_count = profile->tree.column_count}};
    if (!merge_functions(profile, &boxes->tree) || !add_totals(boxes))
        return false;
    usp_box *all = usp_alloc(allocator, boxes->tree.nodes.count, sizeof *all);
    if (all)
        measure(boxes, profile, options, all);
    bool has_memory = all && place(boxes, options, all);
    usp_free(allocator, all);
    return has_memory;
}

void usp_boxes_deinit(usp_boxes *boxes) {
    usp_vector_deinit(boxes->tree.allocator, &boxes->list);
    usp_free(boxes->tree.allocator, boxes->totals);
    usp_call_tree_deinit(&boxes->tree);
}
