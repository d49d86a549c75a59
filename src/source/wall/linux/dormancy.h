/* Takes threads that wait for long out of the sampler's rounds, so that they cost nothing. Such a
 * dormant thread comes back when the kernel reports that it has run, and its standing stack then
 * gets all the rounds that it was away for. */
#ifndef USP_SOURCE_WALL_LINUX_DORMANCY_H
#define USP_SOURCE_WALL_LINUX_DORMANCY_H

#include "source/wall/linux/family.h"

typedef struct usp_dormancy {
    usp_family *family;
    uint64_t interval_ns;
    usp_switch_log log;
    uint64_t round_time; /* of the first round that has not been taken */
    size_t audit_count;
} usp_dormancy;

void usp_dormancy_init(usp_dormancy *dormancy, usp_family *family, uint64_t interval_ns);
void usp_dormancy_deinit(usp_dormancy *dormancy);

/* Before a round: brings back the threads that have run. */
void usp_dormancy_rouse_changed(usp_dormancy *dormancy);
/* After a round: takes out the threads that it found unchanged. */
void usp_dormancy_retire_unchanged(usp_dormancy *dormancy, uint64_t next_round_time);

void usp_dormancy_rouse_all(usp_dormancy *dormancy);

#endif
