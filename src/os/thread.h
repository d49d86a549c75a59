/* Locks, threads and time. */
#ifndef USP_OS_THREAD_H
#define USP_OS_THREAD_H

#include <stdbool.h>
#include <stdint.h>

/* Room for the host's own lock. Not recursive. */
typedef struct usp_mutex {
    _Alignas(8) unsigned char storage[64];
} usp_mutex;

void usp_mutex_init(usp_mutex *mutex);
void usp_mutex_deinit(usp_mutex *mutex);
void usp_mutex_lock(usp_mutex *mutex);
void usp_mutex_unlock(usp_mutex *mutex);

/* Runs `task` on two arguments and waits for both: at once if a thread can be had, else in turn. */
void usp_run_in_parallel(void (*task)(void *argument), void *first, void *second);

/* From now on it is always in turn: for a copy of a crashed process, whose malloc may be locked. */
void usp_forgo_threads(void);

uint64_t usp_monotonic_ns(void);

uint32_t usp_process_id(void);

#endif
