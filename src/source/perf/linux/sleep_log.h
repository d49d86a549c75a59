/* The times at which one thread last went to sleep, from the kernel's records of its context
 * switches. They tell how much of its timeout an interrupted wait had left. All zero is closed. */
#ifndef USP_SOURCE_PERF_LINUX_SLEEP_LOG_H
#define USP_SOURCE_PERF_LINUX_SLEEP_LOG_H

#include <linux/perf_event.h>
#include <stdint.h>

typedef struct usp_sleep_log {
    struct perf_event_mmap_page *control;
} usp_sleep_log;

/* Does nothing to a log that is open. The log stays closed if no more memory may be locked. */
void usp_sleep_log_open(usp_sleep_log *log, uint32_t tid);
void usp_sleep_log_close(usp_sleep_log *log);

/* For a thread that is in a ptrace stop: when its last sleep began, by the kernel's
 * CLOCK_MONOTONIC. Each ptrace stop is logged as a sleep too, so `stop_count` says how many of
 * those to skip, the present one included. 0 if it is not known. */
uint64_t usp_sleep_log_last_sleep(const usp_sleep_log *log, unsigned stop_count);

#endif
