/* Whether two profiles measure the same thing, as they must to be added up or compared. */
#ifndef USP_PROFILE_MEASURES_H
#define USP_PROFILE_MEASURES_H

#include "profile/columns.h"

enum { USP_MEASURE_TEXT_SIZE = 80 };

/* The column of that type and unit; USP_NO_COLUMN if there is none. */
size_t usp_find_same_column(const usp_profile *profile, const usp_profile_column *wanted);

/* What was measured: the main column, unless that only counts samples of another. */
const usp_profile_column *usp_profile_measure(const usp_profile *profile);

bool usp_profile_knows_event(const usp_profile *profile);

bool usp_profiles_measure_alike(const usp_profile *a, const usp_profile *b);

/* For messages, such as "bytes (alloc_space)". Returns `text`. */
const char *usp_describe_measure(const usp_profile *profile, char text[USP_MEASURE_TEXT_SIZE]);

#endif
