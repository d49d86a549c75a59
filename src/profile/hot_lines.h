/* The lines of source that a noticeable share of some column is spent in or under. */
#ifndef USP_PROFILE_HOT_LINES_H
#define USP_PROFILE_HOT_LINES_H

#include "profile/profile.h"

/* Each has its file's number in the profile's text in its high half, and its line in the low. */
typedef USP_VECTOR(uint64_t) usp_hot_lines;

/* Gives the lines in ascending order. False when memory runs out; the caller deinitialises `lines`
 * then too. */
bool usp_profile_find_hot_lines(const usp_profile *profile, usp_hot_lines *lines);

#endif
