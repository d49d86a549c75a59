/* Spreads work over the processors. The result of such work never depends on how many share it. */
#ifndef USP_OS_WORKERS_H
#define USP_OS_WORKERS_H

#include <stdbool.h>
#include <stddef.h>

enum { USP_MAX_WORKERS = 64 };

/* How many threads should share a job: one for each processor, unless a number was chosen. */
size_t usp_worker_count(void);

/* Sets the worker count for the whole process, before any work starts. 0 restores the default. */
void usp_choose_worker_count(size_t count);

/* While `is_alone` is set, usp_worker_count gives 1 on the calling thread. */
void usp_work_alone(bool is_alone);

/* Runs `work` on each of up to USP_MAX_WORKERS items of an array, and waits for all. The calling
 * thread takes the first. An item for which no thread can be had is run to its end before the
 * others start, so no item may wait for another to begin. */
void usp_run_workers(void (*work)(void *item), void *items, size_t count, size_t item_size);

#endif
