/* Two profiles as one: their functions matched across builds, their stacks in one tree, and the
 * functions whose share of the whole has changed. Shares are compared, so lengths may differ. */
#ifndef USP_PROFILE_COMPARISON_H
#define USP_PROFILE_COMPARISON_H

#include "profile/module_pairs.h"
#include "profile/view.h"

/* How one function differs. Its weights are its own, or with its callees' if the rows are sorted by
 * total. */
typedef struct usp_change {
    uint64_t rank;     /* lower for the rows that come first */
    uint32_t function; /* in the comparison's profile */
    uint64_t self[USP_SIDE_COUNT], total[USP_SIDE_COUNT];
    double shares[USP_SIDE_COUNT]; /* from 0 to 1, of `self` or `total`, as the rows are sorted */
    bool is_beyond_chance;
} usp_change;

typedef struct usp_comparison {
    /* Its columns USP_BEFORE and USP_AFTER hold the two weights as they were measured; any further
     * ones are the comparison's own. The main column is USP_AFTER. Threads are merged into their
     * process, and frames have neither addresses nor lines, since those differ between builds. */
    usp_profile profile;
    uint64_t wholes[USP_SIDE_COUNT];
    uint64_t sample_counts[USP_SIDE_COUNT]; /* 0 where the input does not tell */
    const char *names[USP_SIDE_COUNT];      /* of the inputs; borrowed */
    /* Where a profile does not count its samples, what one is taken to weigh; else 0. */
    uint64_t guessed_sample_weights[USP_SIDE_COUNT];
    bool is_estimate[USP_SIDE_COUNT]; /* the side is a range of a thinned timeline */
    double variances[USP_SIDE_COUNT]; /* of the wholes */

    /* Every function that has weight on either side. Those that changed beyond chance come first,
     * and within both groups the largest change does. */
    USP_VECTOR(usp_change) changes;
    size_t changed_count; /* how many are beyond chance */
    size_t printed_count; /* how many of those beyond chance the table prints */
    double sum_of_shares; /* of all functions; above 1 where callees count too */
} usp_comparison;

/* Compares the main columns. Profiles of different units are refused, and so is an empty one.
 * Deinitialise the comparison after a failure too. */
usp_status usp_comparison_init(usp_comparison *comparison,
                               const usp_profile *const profiles[USP_SIDE_COUNT],
                               const char *const names[USP_SIDE_COUNT],
                               const usp_row_choice *choice, usp_error *err);
void usp_comparison_deinit(usp_comparison *comparison);

/* Judges any set of stacks, by the sums of their values in all columns. */
bool usp_comparison_is_beyond_chance(const usp_comparison *comparison, const uint64_t *values);

/* The largest growth among the changes that are beyond chance, or among the others; NULL if none of
 * them grew. The kernel's task switches and interrupts do not count. */
const usp_change *usp_comparison_largest_growth(const usp_comparison *comparison,
                                                bool is_beyond_chance);

static inline double usp_change_in_points(const usp_change *change) {
    return 100 * (change->shares[USP_AFTER] - change->shares[USP_BEFORE]);
}

#endif
