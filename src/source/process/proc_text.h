/* Fields of the text files under /proc/PID. Each result is empty if the text lacks the field. */
#ifndef USP_SOURCE_PROCESS_PROC_TEXT_H
#define USP_SOURCE_PROCESS_PROC_TEXT_H

#include "base/bytes.h"

/* The fields of "stat", numbered as in proc(5). */
enum { USP_STAT_STATE = 3, USP_STAT_EXIT_SIGNAL = 38 };

usp_bytes usp_stat_field(usp_bytes stat, unsigned number);

/* The first word after a key, such as "SigIgn:", in "status". */
usp_bytes usp_status_field(usp_bytes status, const char *key);

/* A number that changes whenever the thread is given a CPU, from the text of "schedstat". It is 0
 * where the kernel keeps no such counts. */
uint64_t usp_schedule_stamp(usp_bytes schedstat);

#endif
