#include "profile/time_range.h"

/* What the timeline holds of one stack. */
typedef struct usp_timed_part {
    uint64_t samples, weight;
    uint64_t samples_in_range, weight_in_range;
} usp_timed_part;

static uint64_t time_of(const usp_profile *profile, usp_time_limit limit, uint64_t if_open) {
    switch (limit.origin) {
    case USP_TIME_AFTER_START:
        return profile->start_time + usp_min(limit.ns, UINT64_MAX - profile->start_time);
    case USP_TIME_BEFORE_END:
        return profile->start_time + profile->duration_ns - usp_min(limit.ns, profile->duration_ns);
    default:
        return if_open;
    }
}

bool usp_time_range_init(usp_time_range *range, const usp_profile *profile, usp_time_limit since,
                         usp_time_limit until) {
    *range = (usp_time_range){profile->tree.allocator, time_of(profile, since, 0),
                              time_of(profile, until, UINT64_MAX), NULL, false};
    if (since.origin == USP_TIME_IS_OPEN && until.origin == USP_TIME_IS_OPEN)
        return true;
    range->stacks = usp_alloc(range->allocator, profile->tree.nodes.count, sizeof *range->stacks);
    for (size_t i = 0; range->stacks && i < profile->timeline.count; i++) {
        usp_timed_sample timed = profile->timeline.items[i];
        usp_timed_part *part = &range->stacks[timed.node];
        range->is_estimate |= timed.left_out > 0 && usp_profile_counts_samples(profile);
        part->samples += usp_timed_count(&timed);
        part->weight += timed.weight;
        if (usp_profile_clip_run(profile, &timed, range->start, range->end)) {
            part->samples_in_range += usp_timed_count(&timed);
            part->weight_in_range += timed.weight;
        }
    }
    return range->stacks != NULL;
}

void usp_time_range_deinit(usp_time_range *range) {
    usp_free(range->allocator, range->stacks);
}

/* In a thinned timeline a stack also stands for others, so its estimate may exceed its values. */
static void estimate(const usp_timed_part *part, uint64_t *values, size_t count) {
    uint64_t samples = usp_max(values[0], 1);
    for (size_t i = 0; i < count; i++)
        values[i] = values[i] / samples * part->samples_in_range +
                    usp_scale(part->samples_in_range, values[i] % samples, samples);
}

/* The timeline gives the number of samples and one column of weights exactly. Any other column is
 * divided evenly among the samples. */
bool usp_time_range_cut(const usp_time_range *range, uint32_t node, uint64_t *values,
                        size_t count) {
    if (!range->stacks)
        return true;
    const usp_timed_part *part = &range->stacks[node];
    if (part->samples_in_range == 0)
        return false;
    if (range->is_estimate) {
        estimate(part, values, count);
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        bool is_weight = values[i] == part->weight && values[i] != part->samples;
        values[i] = is_weight ? part->weight_in_range
                              : usp_scale(values[i], part->samples_in_range, part->samples);
    }
    return true;
}

void usp_time_range_cut_timeline(const usp_time_range *range, usp_profile *profile) {
    size_t count = 0;
    for (size_t i = 0; i < profile->timeline.count; i++) {
        usp_timed_sample timed = profile->timeline.items[i];
        if (usp_profile_clip_run(profile, &timed, range->start, range->end))
            profile->timeline.items[count++] = timed;
    }
    profile->timeline.count = count;
    uint64_t end = usp_min(profile->start_time + profile->duration_ns, range->end);
    uint64_t start = usp_max(profile->start_time, usp_min(range->start, end));
    if (profile->start_calendar_ns)
        profile->start_calendar_ns += start - profile->start_time;
    profile->start_time = start;
    profile->duration_ns = end - usp_min(start, end);
}
