/* What the outputs for people show: a profile, and all that was computed from it beforehand. */
#ifndef USP_OUTPUT_PRESENTATION_H
#define USP_OUTPUT_PRESENTATION_H

#include "profile/comparison.h"
#include "profile/excerpts.h"
#include "profile/table.h"

/* All is borrowed. The outputs for people need exactly one of `table` and `comparison`. */
typedef struct usp_presentation {
    const usp_profile *profile; /* with the view applied; for a comparison, its profile */
    const usp_view *view;
    const usp_table *table; /* of the profile's main column; only the summary needs its rows */
    const usp_comparison *comparison;
    const usp_excerpts *excerpts; /* NULL unless the view names a folder of sources */
} usp_presentation;

#endif
