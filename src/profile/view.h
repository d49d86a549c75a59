/* A view: what the user wants to see of a profile. It picks a column, keeps some of the stacks, and
 * says which rows the table has. All zero is the whole profile, with the default table. */
#ifndef USP_PROFILE_VIEW_H
#define USP_PROFILE_VIEW_H

#include "profile/columns.h"
#include "profile/pattern.h"

typedef enum usp_time_origin {
    USP_TIME_IS_OPEN, /* the range has no such limit */
    USP_TIME_AFTER_START,
    USP_TIME_BEFORE_END,
} usp_time_origin;

typedef struct usp_time_limit {
    usp_time_origin origin;
    uint64_t ns;
} usp_time_limit;

typedef USP_VECTOR(usp_pattern *) usp_patterns;

enum { USP_DEFAULT_ROWS = 15 };

typedef struct usp_row_choice {
    size_t top; /* how many rows are printed; 0 for the default */
    bool sorts_by_total;
    /* Inlined functions have rows. If not, their weight goes to the function that holds them. */
    bool has_inline_rows;
} usp_row_choice;

/* A view borrows all that it points to. */
typedef struct usp_view {
    const char *value; /* a column's type, or "allocated", "in-use" or "peak"; NULL for the main */

    /* A list applies unless it is empty, and matches where any of its patterns does. */
    usp_patterns focus, ignore; /* for the names of frames */
    usp_patterns threads;       /* for the names of threads and processes */
    const char *state;          /* the value that USP_STATE_LABEL must have, or NULL */
    usp_time_limit since, until;

    usp_row_choice rows;
    const char *source_folder; /* where the page finds the text of hot lines, or NULL */
} usp_view;

static inline size_t usp_printed_rows(const usp_row_choice *choice) {
    return choice->top ? choice->top : USP_DEFAULT_ROWS;
}

/* Whether a frame counts for its own function. An inlined frame that does not gives its weight to
 * the nearest caller that does. What a language's JIT inlines changes from moment to moment, so
 * those frames always count. */
static inline bool usp_frame_has_row(const usp_profile *profile, const usp_profile_frame *frame,
                                     const usp_row_choice *choice) {
    return frame->kind == USP_FRAME_IS_FUNCTION ||
           (frame->kind == USP_FRAME_IS_INLINED &&
            (choice->has_inline_rows || usp_frame_is_in_language(profile, frame)));
}

#endif
