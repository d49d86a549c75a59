/* Bounds a timeline, however long the recording is. Of each few neighbouring samples one is kept at
 * random, and stands for them all, so that every stack keeps its expected weight at every time. */
#ifndef USP_PROFILE_THINNING_H
#define USP_PROFILE_THINNING_H

#include "profile/profile.h"

/* A timeline of up to this many entries stays exact. */
enum { USP_THIN_TIMELINE_SIZE = 1 << 16 };

/* Keeps about half of USP_THIN_TIMELINE_SIZE entries at most, in their order. Returns how many. */
size_t usp_thin_timeline(usp_timed_sample *entries, size_t count);

/* Appends to the timeline, which is first thinned if the profile's detail allows that and it is
 * full. False when memory runs out. */
bool usp_profile_add_timed(usp_profile *profile, usp_timed_sample entry);

#endif
