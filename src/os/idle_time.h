/* Lets a thread do work that is not urgent in the time that other threads leave over.
 *
 * The thread keeps its ordinary priority, and stands aside between the steps of its work. At a low
 * priority it could be starved while it holds a lock, or when its work has become urgent, and an
 * ordinary user cannot raise a priority again. */
#ifndef USP_OS_IDLE_TIME_H
#define USP_OS_IDLE_TIME_H

#include "os/thread.h"

#include <stdatomic.h>

typedef struct usp_idle_time {
    usp_mutex lock;
    usp_condition ended;
    atomic_bool has_ended;
    uint64_t next_check_time; /* the working thread's alone */
} usp_idle_time;

void usp_idle_time_init(usp_idle_time *idle);
void usp_idle_time_deinit(usp_idle_time *idle);

/* The working thread calls this before each step. It returns true once no other thread wants the
 * processor, and the step then starts no workers. It returns false after usp_idle_time_end. */
bool usp_idle_time_await(usp_idle_time *idle);

/* Ends all waiting, for when the work has become urgent. Any thread may call it. */
void usp_idle_time_end(usp_idle_time *idle);

#endif
