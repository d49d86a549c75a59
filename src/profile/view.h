/* A view: what the user wants to see of a profile. It picks a column, keeps some of the stacks, and
 * says which rows the table has. All zero is the whole profile, with the default table. */
#ifndef USP_PROFILE_VIEW_H
#define USP_PROFILE_VIEW_H

#include "profile/pattern.h"
#include "profile/profile.h"

/* The label that says what a thread was doing, and its values. */
#define USP_STATE_LABEL "state"
#define USP_STATE_RUNNING "running"
#define USP_STATE_WAITING "waiting"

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

/* The detail that a profile must have for the view's filters. */
usp_profile_detail usp_view_detail(const usp_view *view);

/* Fails if the view asks for a column or for times that such samples do not have. */
usp_status usp_view_check(const usp_view *view, const usp_profile_column *columns,
                          size_t column_count, bool has_times, usp_error *err);

/* Makes the chosen column the main one, and takes out the stacks that the filters drop. A remark
 * says how much was kept. After a failure the profile has all its stacks still. */
usp_status usp_view_apply(const usp_view *view, usp_profile *profile, usp_error *err);

#endif
