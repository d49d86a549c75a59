/* Fields of the text files under /proc/PID. */
#ifndef USP_SOURCE_PROCESS_PROC_TEXT_H
#define USP_SOURCE_PROCESS_PROC_TEXT_H

#include "base/bytes.h"

/* The fields of "stat", numbered as in proc(5). */
enum {
    USP_STAT_STATE = 3,
    USP_STAT_FLAGS = 9,
    USP_STAT_START_CODE = 26,
    USP_STAT_END_CODE,
    USP_STAT_START_STACK,
    USP_STAT_EXIT_SIGNAL = 38,
};

/* Empty if the text lacks the field. */
usp_bytes usp_stat_field(usp_bytes stat, unsigned number);

/* Whether the process has begun to exit, or is gone and has left the text of "stat" empty. */
bool usp_stat_shows_exit(usp_bytes stat);

/* All that follows a key such as "Groups:" on its line of "status". Empty if there is no such
 * key. */
usp_bytes usp_status_values(usp_bytes status, const char *key);

/* Whether a set of signals in "status", such as that after "SigIgn:", holds this one. */
bool usp_status_has_signal(usp_bytes status, const char *key, int signal);

/* The number in "status" after a key such as "PPid:", or 0. */
uint64_t usp_status_number(usp_bytes status, const char *key);

/* A number that changes whenever the thread is given a CPU, from the text of "schedstat". It is 0
 * where the kernel keeps no such counts. */
uint64_t usp_schedule_stamp(usp_bytes schedstat);

#endif
