#include "output/firefox_timeline.h"

#include "base/sorted.h"
#include "profile/columns.h"

enum { MOST_INNER_SAMPLES = 100000, UNTIMED_INTERVAL_NS = 1000000 };

bool usp_firefox_timeline_prepare(usp_firefox_timeline *timeline) {
    const usp_profile *profile = timeline->profile;
    const usp_call_tree *tree = &profile->tree;
    uint32_t *states = usp_alloc(tree->allocator, tree->nodes.count, sizeof *states);
    timeline->state_of_node = states;
    if (!states)
        return false;
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        if (parent != USP_NO_NODE) {
            states[node] = states[parent];
            continue;
        }
        states[node] = usp_profile_state_of(profile, usp_profile_frame_of(profile, node));
        if (strcmp(usp_profile_text(profile, states[node]), USP_STATE_WAITING) == 0)
            timeline->waiting = states[node];
    }
    uint64_t repeats = 0;
    for (size_t i = 0; i < profile->timeline.count; i++)
        repeats += usp_min(profile->timeline.items[i].repeats, UINT64_MAX - repeats);
    timeline->stride = 1 + repeats / MOST_INNER_SAMPLES;
    return true;
}

void usp_firefox_timeline_deinit(usp_firefox_timeline *timeline) {
    const usp_allocator *allocator = timeline->profile->tree.allocator;
    usp_free(allocator, timeline->state_of_node);
    usp_vector_deinit(allocator, &timeline->samples);
    usp_vector_deinit(allocator, &timeline->markers);
}

/* A run's first and last samples stay single, so that the viewer draws its ends where they are. The
 * viewer takes a sample's CPU time to be that since the sample before, so a sample that stands for
 * several has the time of the last. */
static bool add_samples(usp_firefox_timeline *timeline, const usp_timed_sample *run) {
    const usp_profile *profile = timeline->profile;
    uint64_t weight_left = usp_profile_run_weight(profile, run);
    uint64_t weight_of_one = run->repeats < UINT64_MAX ? weight_left / (1 + run->repeats) : 0;
    for (uint64_t index = 0, count = 1;; index += count) {
        bool is_last = index == run->repeats;
        usp_firefox_sample sample = {
            .time = run->time - profile->start_time + index * profile->interval_ns,
            .weight = is_last ? weight_left : count * weight_of_one,
            .cpu_us = count * run->cpu_us,
            .node = run->node,
        };
        if (!usp_vector_push(profile->tree.allocator, &timeline->samples, sample))
            return false;
        if (is_last)
            return true;
        weight_left -= sample.weight;
        count = usp_max(1, usp_min(timeline->stride, run->repeats - index - 1));
    }
}

static bool add_marker(usp_firefox_timeline *timeline, const usp_timed_sample *run) {
    const usp_profile *profile = timeline->profile;
    uint64_t start = run->time - profile->start_time;
    usp_firefox_marker marker = {start, start + (1 + run->repeats) * profile->interval_ns,
                                 timeline->state_of_node[run->node]};
    size_t count = timeline->markers.count;
    if (count > 0) {
        usp_firefox_marker *last = &timeline->markers.items[count - 1];
        if (last->state == marker.state && last->end == marker.start) {
            last->end = marker.end;
            return true;
        }
    }
    return !marker.state || usp_vector_push(profile->tree.allocator, &timeline->markers, marker);
}

/* With no times, each stack is one sample that carries its weight. */
static bool add_untimed_sample(usp_firefox_timeline *timeline, uint32_t node) {
    usp_firefox_sample sample = {.time = (uint64_t)timeline->samples.count * UNTIMED_INTERVAL_NS,
                                 .weight = usp_profile_weight(timeline->profile, node),
                                 .node = node};
    return usp_vector_push(timeline->profile->tree.allocator, &timeline->samples, sample);
}

bool usp_firefox_timeline_fill(usp_firefox_timeline *timeline, const uint64_t *items,
                               size_t count) {
    const usp_profile *profile = timeline->profile;
    bool has_memory = true;
    timeline->samples.count = timeline->markers.count = 0;
    for (size_t i = 0; has_memory && i < count; i++) {
        uint32_t index = (uint32_t)items[i];
        if (profile->timeline.count == 0)
            has_memory = add_untimed_sample(timeline, index);
        else
            has_memory = add_samples(timeline, &profile->timeline.items[index]) &&
                         add_marker(timeline, &profile->timeline.items[index]);
    }
    /* One thread's runs can overlap in a profile that was merged from several. */
    return has_memory && usp_vector_sort(profile->tree.allocator, &timeline->samples);
}
