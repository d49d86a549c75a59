/* A thread's samples and markers, as the Firefox Profiler wants them. That viewer knows no runs of
 * samples, so those are spread out again. Where that would make the file large, the inside of each
 * run is thinned out to fewer, heavier samples. Start one as `(usp_firefox_timeline){.profile =
 * profile}`. */
#ifndef USP_OUTPUT_FIREFOX_TIMELINE_H
#define USP_OUTPUT_FIREFOX_TIMELINE_H

#include "profile/profile.h"

/* Times here are nanoseconds since the profile's start. */
typedef struct usp_firefox_sample {
    uint64_t time, weight, cpu_us;
    uint32_t node;
} usp_firefox_sample;

/* A stretch of time that a thread spent in one state. */
typedef struct usp_firefox_marker {
    uint64_t start, end;
    uint32_t state; /* a number in the profile's text */
} usp_firefox_marker;

typedef struct usp_firefox_timeline {
    const usp_profile *profile;
    uint32_t *state_of_node; /* 0 for a stack that has no state */
    uint32_t waiting;        /* the text's number of USP_STATE_WAITING; 0 if no stack has it */
    uint64_t stride;         /* how many samples inside a run become one */
    USP_VECTOR(usp_firefox_sample) samples;
    USP_VECTOR(usp_firefox_marker) markers;
} usp_firefox_timeline;

/* These two are false when memory runs out. */
bool usp_firefox_timeline_prepare(usp_firefox_timeline *timeline);
/* Makes one thread's samples and markers. The low half of each item is an index of the profile's
 * timeline, or a node if the profile has no times. */
bool usp_firefox_timeline_fill(usp_firefox_timeline *timeline, const uint64_t *items, size_t count);

void usp_firefox_timeline_deinit(usp_firefox_timeline *timeline);

static inline bool usp_firefox_timeline_is_waiting(const usp_firefox_timeline *timeline,
                                                   uint32_t node) {
    return timeline->waiting && timeline->state_of_node[node] == timeline->waiting;
}

#endif
