/* This is the test of two proportions, with Yates's correction and a weighted Bonferroni
 * correction. Samples that differ in weight count as the smaller number of equal ones that would
 * vary as much. */
#include "profile/noise.h"

#include "base/sorted.h"

enum {
    /* No recording has this many samples, so larger counts in folded stacks are weights. */
    MOST_SAMPLES = 100 * 1000 * 1000,
    MANY_STACKS = 20,
};

/* A count that is exact varies as little as this many samples would. */
#define EXACT_SAMPLES 1e15

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* In a profile of many stacks, more than a quarter were sampled just once, so the lower quartile is
 * one sample's weight. With few stacks, the guess is their weights' greatest common divisor. */
static bool guess_sample_weight(const usp_profile *profile, usp_sampling *sampling) {
    const usp_call_tree *tree = &profile->tree;
    USP_VECTOR(uint64_t) weights = {0};
    uint64_t divisor = 0;
    bool has_memory = true;
    for (size_t i = sampling->column; has_memory && i < tree->values.count;
         i += tree->column_count) {
        divisor = common_divisor(divisor, tree->values.items[i]);
        has_memory = !tree->values.items[i] ||
                     usp_vector_push(tree->allocator, &weights, tree->values.items[i]);
    }
    has_memory = has_memory && usp_vector_sort(tree->allocator, &weights);
    sampling->sample_weight =
        (double)(weights.count >= MANY_STACKS ? weights.items[weights.count / 4] : divisor);
    usp_vector_deinit(tree->allocator, &weights);
    return has_memory;
}

/* A sample of memory is taken when it is allocated, and only some of it stays in use. */
static void find_memory_columns(const usp_profile *profile, usp_sampling *sampling) {
    const usp_memory_measure *allocated = &usp_memory_measures[USP_ALLOCATED];
    bool is_in_bytes = strcmp(profile->columns.items[sampling->column].unit, "bytes") == 0;
    size_t sampled = usp_profile_find_column(profile, is_in_bytes ? allocated->bytes_column
                                                                  : allocated->objects_column);
    sampling->objects_column = usp_profile_find_column(profile, allocated->objects_column);
    if (sampled != USP_NO_COLUMN && sampling->column != sampling->samples_column)
        sampling->sampled_column = sampled;
}

/* Go's heap profiles and node's sample by bytes, and put each column of objects before its bytes.
 */
static size_t find_sampled_bytes(const usp_profile *profile, size_t column) {
    for (size_t i = column; i <= column + 1 && i < profile->columns.count; i++)
        if (profile->interval_bytes && strcmp(profile->columns.items[i].unit, "bytes") == 0)
            return i;
    return USP_NO_COLUMN;
}

bool usp_find_sampling(const usp_profile *profile, size_t column, usp_sampling *sampling) {
    *sampling = (usp_sampling){.column = column,
                               .samples_column = USP_NO_COLUMN,
                               .sampled_column = column,
                               .objects_column = USP_NO_COLUMN,
                               .bytes_column = USP_NO_COLUMN,
                               .thinning = 1};
    uint64_t estimated = profile->quality.estimated_samples;
    if (estimated < profile->sample_count)
        sampling->thinning =
            (double)profile->sample_count / (double)(profile->sample_count - estimated);
    /* A processor trace counts every instruction. */
    if (strcmp(profile->noun, "instruction") == 0)
        return true;
    if (!usp_profile_counts_samples(profile))
        sampling->bytes_column = find_sampled_bytes(profile, column);
    if (sampling->bytes_column != USP_NO_COLUMN) {
        sampling->sample_weight = (double)profile->interval_bytes;
        return true;
    }
    /* Go's profiles of locks and blocking count the waits whose lengths they add up. */
    bool has_samples = usp_profile_counts_samples(profile) ||
                       strcmp(profile->columns.items[0].type, "contentions") == 0;
    bool is_too_many = profile->columns.count == 1 && usp_profile_whole(profile, 0) >= MOST_SAMPLES;
    if (!has_samples || is_too_many)
        return guess_sample_weight(profile, sampling);
    sampling->samples_column = 0;
    find_memory_columns(profile, sampling);
    return true;
}

double usp_sampling_variance(const usp_sampling *sampling, const uint64_t *values) {
    double weight = (double)values[sampling->column];
    if (sampling->bytes_column != USP_NO_COLUMN)
        return weight * weight * sampling->sample_weight /
               (double)usp_max(values[sampling->bytes_column], 1);
    if (sampling->samples_column == USP_NO_COLUMN)
        return weight * sampling->sample_weight;
    double samples = (double)usp_max(values[sampling->samples_column], 1);
    double variance =
        weight * (double)values[sampling->sampled_column] / samples * sampling->thinning;
    if (sampling->objects_column == USP_NO_COLUMN)
        return variance;
    /* Allocations that were sure to be sampled, being large, do not vary. */
    double objects = (double)values[sampling->objects_column];
    return objects > samples ? variance * (1 - samples / objects) : 0;
}

/* How many equal samples would give a share near `value` the variance that it has here. */
static double count_equal_samples(const usp_share *share, double value) {
    double usual = share->whole_variance / share->whole;
    double rest = share->whole - share->part;
    double inside = share->part > 0 ? share->part_variance / share->part : usual;
    double outside = rest > 0 ? (share->whole_variance - share->part_variance) / rest : usual;
    double sample_weight = (1 - value) * inside + value * outside;
    return sample_weight * EXACT_SAMPLES > share->whole ? share->whole / sample_weight
                                                        : EXACT_SAMPLES;
}

/* The risk of a false alarm is divided among the functions by their shares, so a thousand small
 * ones do not hide the change of a large one. This gives the square of the normal distribution's
 * quantile for `part` of a risk of 1%: 5.4 for all of it, and very nearly 1.3 more for each
 * halving. */
static double threshold_for(double part) {
    double halvings = 0;
    while (part < 0.5) {
        part *= 2;
        halvings++;
    }
    return 5.4 + 1.3 * (halvings + (part < 1 ? 2 * (1 - part) : 0));
}

bool usp_shares_differ(const usp_share *before, const usp_share *after, double sum_of_shares) {
    double first = before->part / before->whole;
    double second = after->part / after->whole;
    double mean = (first + second) / 2;
    double first_count = count_equal_samples(before, mean);
    double second_count = count_equal_samples(after, mean);
    double step = 1 / first_count + 1 / second_count;
    double difference = (second > first ? second - first : first - second) - step / 2;
    /* Where the counts are far apart, either estimate of the variance alone can be much too low. */
    double pooled = (first * first_count + second * second_count) / (first_count + second_count);
    double together = pooled * (1 - pooled) * step;
    double apart = first * (1 - first) / first_count + second * (1 - second) / second_count;
    double variance = together > apart ? together : apart;
    return difference > 0 &&
           difference * difference > threshold_for(mean / sum_of_shares) * variance;
}
