/* Locks, threads and time. */
#ifndef USP_OS_THREAD_H
#define USP_OS_THREAD_H

#include <stdbool.h>
#include <stdint.h>

#define USP_NS_PER_US UINT64_C(1000)
#define USP_NS_PER_MS UINT64_C(1000000)
#define USP_NS_PER_SECOND UINT64_C(1000000000)

/* Room for the host's own lock. Not recursive. */
typedef struct usp_mutex {
    _Alignas(8) unsigned char storage[64];
} usp_mutex;

void usp_mutex_init(usp_mutex *mutex);
void usp_mutex_deinit(usp_mutex *mutex);
void usp_mutex_lock(usp_mutex *mutex);
void usp_mutex_unlock(usp_mutex *mutex);

/* Room for the host's own condition variable. */
typedef struct usp_condition {
    _Alignas(8) unsigned char storage[64];
} usp_condition;

void usp_condition_init(usp_condition *condition);
void usp_condition_deinit(usp_condition *condition);
/* Lets go of the locked mutex while it waits. It may return without having been woken. */
void usp_condition_wait(usp_condition *condition, usp_mutex *mutex);
/* As usp_condition_wait, but gives up after about `microseconds`. */
void usp_condition_wait_for(usp_condition *condition, usp_mutex *mutex, uint32_t microseconds);
void usp_condition_wake_all(usp_condition *condition);

/* A task that runs beside its starter. The struct stays in place until the task is awaited. */
typedef struct usp_task {
    void (*run)(void *argument);
    void *argument;
    bool has_thread;
    uintptr_t thread;
} usp_task;

/* For usp_task_try_start: makes a thread of the host's that runs the task, if it can. */
bool usp_task_create_thread(usp_task *task);

/* Runs the task on a thread of its own, which takes only the signals that it causes itself. False,
 * with nothing run, if no thread can be had. */
bool usp_task_try_start(usp_task *task, void (*run)(void *argument), void *argument);

/* Runs the task on a thread of its own, or to its end at once if no thread can be had. */
static inline void usp_task_start(usp_task *task, void (*run)(void *argument), void *argument) {
    if (!usp_task_try_start(task, run, argument))
        run(argument);
}

/* Does nothing for a task that is all zero, or that has been awaited. */
void usp_task_await(usp_task *task);

/* From now on no task gets a thread: a copy of a crashed process may find malloc locked. */
void usp_forgo_threads(void);

/* Lets a thread run that is waiting for this one's processor. */
void usp_yield_processor(void);

/* A signal may end the sleep early. */
void usp_sleep_ms(uint32_t ms);

uint64_t usp_monotonic_ns(void);

/* Nanoseconds since 1970. */
uint64_t usp_calendar_ns(void);

uint32_t usp_process_id(void);

#endif
