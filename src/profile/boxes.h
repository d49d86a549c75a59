/* The boxes of a flame graph. A box is a function under its caller's box, as wide as its share of
 * the whole, and boxes under one caller are in the order of their names. */
#ifndef USP_PROFILE_BOXES_H
#define USP_PROFILE_BOXES_H

#include "profile/profile.h"

typedef struct usp_box {
    const char *name;
    const usp_profile_frame *frame; /* one of the function's */
    const uint64_t *totals;         /* of all stacks through the box, for each column */
    double left, width;             /* from 0 to 1 */
    uint32_t depth;                 /* 0 for a process */
    uint32_t node, parent;          /* in the tree of functions */
} usp_box;

typedef struct usp_box_options {
    /* A width is the mean of the box's shares in these columns. */
    size_t first_column, column_count;
    double least_width;
    uint32_t most_rows;
} usp_box_options;

/* The boxes borrow from the profile. */
typedef struct usp_boxes {
    USP_VECTOR(usp_box) list;
    uint32_t row_count;
    bool is_cut; /* boxes that were wide enough lie beyond the last row */
    usp_call_tree tree;
    uint64_t *totals;
} usp_boxes;

/* False when memory runs out. Deinitialise the boxes after a failure too. */
bool usp_boxes_init(usp_boxes *boxes, const usp_profile *profile, const usp_box_options *options);
void usp_boxes_deinit(usp_boxes *boxes);

#endif
