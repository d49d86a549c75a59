/* Gives the frames of two profiles their counterparts in a third, where one function of two builds
 * is one function. */
#ifndef USP_PROFILE_FRAME_MATCHING_H
#define USP_PROFILE_FRAME_MATCHING_H

#include "profile/module_pairs.h"

/* Adds modules, threads, functions and frames to `joint`. `frames[side]` receives the joint frame
 * for each frame of that side. False when memory runs out. */
bool usp_match_frames(const usp_profile *const profiles[USP_SIDE_COUNT], usp_profile *joint,
                      uint32_t *const frames[USP_SIDE_COUNT]);

#endif
