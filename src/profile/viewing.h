/* Applies a view to a profile, and says beforehand what the view needs. */
#ifndef USP_PROFILE_VIEWING_H
#define USP_PROFILE_VIEWING_H

#include "profile/view.h"
#include "source/sample.h"

/* The detail that a profile must have for the view's filters. */
usp_profile_detail usp_view_detail(const usp_view *view);

/* Gives USP_E_ARG if the view asks for something that samples of this measure do not tell. */
usp_status usp_view_check(const usp_view *view, const usp_measure *measure, usp_error *err);

/* Makes the chosen column the main one, and takes out the stacks that the filters drop. After
 * any failure but a lack of memory, the profile still has all its stacks. */
usp_status usp_view_apply(const usp_view *view, usp_profile *profile, usp_error *err);

#endif
