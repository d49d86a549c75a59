#include "profile/measures.h"

#include "base/text.h"

size_t usp_find_same_column(const usp_profile *profile, const usp_profile_column *wanted) {
    for (size_t i = 0; i < profile->columns.count; i++)
        if (strcmp(profile->columns.items[i].type, wanted->type) == 0 &&
            strcmp(profile->columns.items[i].unit, wanted->unit) == 0)
            return i;
    return USP_NO_COLUMN;
}

const usp_profile_column *usp_profile_measure(const usp_profile *profile) {
    return &profile->columns.items[usp_profile_measured_column(profile)];
}

bool usp_profile_knows_event(const usp_profile *profile) {
    return strcmp(profile->event, USP_UNKNOWN_EVENT) != 0;
}

/* One event goes by several names, such as "cpu", "cpu-clock" and "cpu-clock:u". */
static bool may_be_of_one_event(const usp_profile *a, const usp_profile *b) {
    return !usp_profile_knows_event(a) || !usp_profile_knows_event(b) ||
           usp_starts_with(a->event, b->event) || usp_starts_with(b->event, a->event);
}

/* Folded stacks and early pages have only numbers of samples. Such a profile matches any other
 * whose samples all weigh the same, unless the events are known to differ. */
bool usp_profiles_measure_alike(const usp_profile *a, const usp_profile *b) {
    if (usp_profile_goes_by_number(a) && usp_profile_goes_by_number(b) &&
        (a->columns.count == 1 || b->columns.count == 1))
        return may_be_of_one_event(a, b);
    return usp_find_same_column(a, usp_profile_measure(b)) != USP_NO_COLUMN &&
           usp_find_same_column(b, usp_profile_measure(a)) != USP_NO_COLUMN;
}

const char *usp_describe_measure(const usp_profile *profile, char text[USP_MEASURE_TEXT_SIZE]) {
    const usp_profile_column *column = usp_profile_measure(profile);
    if (usp_profile_goes_by_number(profile) && profile->columns.count == 1)
        usp_format(text, USP_MEASURE_TEXT_SIZE, "samples (%s)", profile->event);
    else if (strcmp(column->unit, "count") == 0)
        usp_format(text, USP_MEASURE_TEXT_SIZE, "%s", column->type);
    else
        usp_format(text, USP_MEASURE_TEXT_SIZE, "%s (%s)", column->unit, column->type);
    return text;
}
