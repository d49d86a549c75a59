#include "profile/hot_lines.h"

#include "base/sorted.h"

enum { MOST_LINES = 2000, PARTS_OF_WHOLE = 1000 /* a hot line has a thousandth or more */ };

typedef struct weighed_line {
    uint64_t rank; /* lower for the hotter */
    uint64_t place;
    double weight; /* in the column that is being weighed */
    double share;  /* the largest in any column so far */
} weighed_line;

typedef struct finder {
    const usp_profile *profile;
    USP_VECTOR(weighed_line) lines;
    uint32_t *line_of_frame; /* 1 + an index of `lines`; 0 for a frame that has no line */
    double *totals;          /* for each node */
} finder;

static bool number_lines(finder *f, usp_map *numbers) {
    for (size_t i = 0; i < f->profile->frames.count; i++) {
        const usp_profile_frame *frame = &f->profile->frames.items[i];
        if (!frame->file || !frame->line)
            continue;
        weighed_line line = {.place = (uint64_t)frame->file << 32 | frame->line};
        usp_map_value *number = usp_map_insert(numbers, line.place);
        if (!number || (!number->number && !usp_vector_push(numbers->allocator, &f->lines, line)))
            return false;
        number->number = number->number ? number->number : f->lines.count;
        f->line_of_frame[i] = (uint32_t)number->number;
    }
    return true;
}

/* A line that recurs in a stack counts each time, which can only make it seem hotter. */
static void weigh_lines(finder *f, size_t column) {
    const usp_call_tree *tree = &f->profile->tree;
    double whole = 0;
    for (uint32_t node = (uint32_t)tree->nodes.count; node-- > 0;) {
        const usp_call_node *ours = &tree->nodes.items[node];
        const uint64_t *values = usp_call_tree_values(tree, node);
        double total = f->totals[node] + (values ? (double)values[column] : 0);
        f->totals[node] = 0;
        *(ours->parent == USP_NO_NODE ? &whole : &f->totals[ours->parent]) += total;
        if (f->line_of_frame[ours->frame])
            f->lines.items[f->line_of_frame[ours->frame] - 1].weight += total;
    }
    for (size_t i = 0; i < f->lines.count; i++) {
        weighed_line *line = &f->lines.items[i];
        if (line->weight > line->share * whole)
            line->share = line->weight < whole ? line->weight / whole : 1;
        line->rank = (uint64_t)((1 - line->share) * UINT32_MAX);
        line->weight = 0;
    }
}

static bool choose_lines(finder *f, usp_hot_lines *lines) {
    const usp_allocator *allocator = f->profile->tree.allocator;
    for (size_t column = 0; column < f->profile->columns.count; column++)
        weigh_lines(f, column);
    if (!usp_vector_sort(allocator, &f->lines))
        return false;
    for (size_t i = 0; i < f->lines.count && i < MOST_LINES; i++)
        if (f->lines.items[i].share * (double)PARTS_OF_WHOLE >= 1 &&
            !usp_vector_push(allocator, lines, f->lines.items[i].place))
            return false;
    return usp_vector_sort(allocator, lines);
}

bool usp_profile_find_hot_lines(const usp_profile *profile, usp_hot_lines *lines) {
    const usp_allocator *allocator = profile->tree.allocator;
    finder f = {profile,
                .line_of_frame = usp_alloc(allocator, profile->frames.count, sizeof(uint32_t)),
                .totals = usp_alloc(allocator, profile->tree.nodes.count, sizeof(double))};
    usp_map numbers = {.allocator = allocator};
    bool has_memory =
        f.line_of_frame && f.totals && number_lines(&f, &numbers) && choose_lines(&f, lines);
    usp_map_deinit(&numbers);
    usp_vector_deinit(allocator, &f.lines);
    usp_free(allocator, f.line_of_frame);
    usp_free(allocator, f.totals);
    return has_memory;
}
