/* Hands inputs to workers build by build, so that each build's symbols are read once and only a few
 * builds' are in memory. Workers take different builds while there are enough, because two that
 * meet a new build together would both index it. Not thread-safe. */
#ifndef USP_TRIAGE_SCHEDULE_H
#define USP_TRIAGE_SCHEDULE_H

#include "triage/inputs.h"

enum { USP_MAX_BUILDS_IN_HAND = 4 };

typedef struct usp_schedule {
    const usp_triage_input *inputs; /* borrowed */
    size_t count;
    size_t next_build; /* the index of its first input */
    struct {
        size_t next, end;
    } lanes[USP_MAX_BUILDS_IN_HAND];
} usp_schedule;

/* Sorts the inputs: by build, and in each the newest first. */
void usp_schedule_init(usp_schedule *schedule, usp_triage_inputs *inputs);

/* NULL when all have been taken. */
const usp_triage_input *usp_schedule_take(usp_schedule *schedule, size_t worker);

#endif
