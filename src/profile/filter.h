/* Takes the stacks that a view's filters drop out of a profile. */
#ifndef USP_PROFILE_FILTER_H
#define USP_PROFILE_FILTER_H

#include "profile/view.h"

/* A range of time needs the profile's timeline. A failed search leaves the profile alone. */
usp_status usp_filter_stacks(const usp_view *view, usp_profile *profile, usp_error *err);

#endif
