/* How much a share varies by the chance of sampling, and whether two shares differ by more. */
#ifndef USP_PROFILE_NOISE_H
#define USP_PROFILE_NOISE_H

#include "profile/columns.h"

/* How one column of a profile was sampled. */
typedef struct usp_sampling {
    size_t column;
    size_t samples_column; /* USP_NO_COLUMN if the profile does not count its samples */
    size_t sampled_column; /* what the samples stood for when they were taken */
    size_t objects_column; /* what they were chosen from; USP_NO_COLUMN unless it is counted */
    /* Without a column of samples, what a sample is taken to weigh; 0 if the profile is exact. */
    double sample_weight;
    size_t bytes_column; /* USP_NO_COLUMN unless `sample_weight` is in that column's bytes */
    double thinning;     /* how many counted samples each one that was really seen stands for */
} usp_sampling;

/* False when memory runs out. */
bool usp_find_sampling(const usp_profile *profile, size_t column, usp_sampling *sampling);

/* The variance of one stack's weight. Variances of stacks add up. */
double usp_sampling_variance(const usp_sampling *sampling, const uint64_t *values);

/* The weight of some of a profile's stacks and of all, each with its variance. */
typedef struct usp_share {
    double part, part_variance;
    double whole, whole_variance;
} usp_share;

/* Judges one of many pairs of shares, whose means add up to `sum_of_shares`. Where nothing has
 * changed, some share of all those seems to have grown in 1 comparison of 100 at most. */
bool usp_shares_differ(const usp_share *before, const usp_share *after, double sum_of_shares);

#endif
