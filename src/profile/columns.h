/* What a profile's columns and labels mean, whichever tool wrote them. */
#ifndef USP_PROFILE_COLUMNS_H
#define USP_PROFILE_COLUMNS_H

#include "profile/profile.h"

#define USP_NO_COLUMN SIZE_MAX

/* The label that says what a thread was doing, and its values. */
#define USP_STATE_LABEL "state"
#define USP_STATE_RUNNING "running"
#define USP_STATE_WAITING "waiting"

/* One of the things that a profile of memory measures, each in two columns. */
typedef struct usp_memory_measure {
    const char *name, *heading; /* such as "in-use" and "In use" */
    const char *bytes_column, *objects_column;
} usp_memory_measure;

enum { USP_ALLOCATED, USP_IN_USE, USP_PEAK, USP_MEMORY_MEASURE_COUNT };

extern const usp_memory_measure usp_memory_measures[USP_MEMORY_MEASURE_COUNT];

/* By its type, or by the name of a measure of memory. USP_NO_COLUMN if there is none. */
size_t usp_find_column(const usp_profile_column *columns, size_t count, const char *name);

static inline size_t usp_profile_find_column(const usp_profile *profile, const char *name) {
    return usp_find_column(profile->columns.items, profile->columns.count, name);
}

/* Whether the column is of time that passes while a thread waits too. */
static inline bool usp_column_goes_by_clock(const usp_profile_column *column) {
    return strcmp(column->unit, "nanoseconds") == 0 && strcmp(column->type, "cpu") != 0;
}

/* If `column` counts samples and another column has their time, gives that column; else
 * `column`. */
size_t usp_profile_time_column(const usp_profile *profile, size_t column);

enum { USP_WEIGHT_TEXT_SIZE = 96 };

/* A weight in the main column, for people: "4.88 s" or "4,812 samples". Returns `text`. */
const char *usp_format_weight(const usp_profile *profile, uint64_t weight,
                              char text[USP_WEIGHT_TEXT_SIZE]);

/* The sum over all stacks. */
uint64_t usp_profile_whole(const usp_profile *profile, size_t column);

/* The value of the thread's USP_STATE_LABEL, as a number in the profile's text; 0 without one. */
uint32_t usp_profile_state_of(const usp_profile *profile, const usp_profile_frame *thread);
bool usp_thread_is_in_state(const usp_profile *profile, const usp_profile_frame *thread,
                            const char *state);
/* Whether any stack's thread is in this state. */
bool usp_profile_has_state(const usp_profile *profile, const char *state);

#endif
