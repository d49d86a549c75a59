/* Counts a profile's incomplete stacks by their marks, for a profile whose stacks are not simply
 * those that were sampled. */
#ifndef USP_PROFILE_ENDINGS_H
#define USP_PROFILE_ENDINGS_H

#include "profile/profile.h"

/* Replaces the endings of the profile's quality. False when memory runs out. */
bool usp_profile_count_endings(usp_profile *profile);

#endif
