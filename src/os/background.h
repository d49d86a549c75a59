/* A thread that runs jobs one at a time, in the order in which they were added, while its owner
 * goes on. The thread starts with the first job. Without a thread, each job runs as it is added, so
 * the order is the same. Only the owner's thread calls these functions. */
#ifndef USP_OS_BACKGROUND_H
#define USP_OS_BACKGROUND_H

#include "os/thread.h"

/* Start a job zeroed. It must stay in place while it is pending, and can be reused afterwards. */
typedef struct usp_job {
    void (*run)(void *argument);
    void *argument;
    struct usp_job *next;
    bool is_pending;
} usp_job;

typedef struct usp_background {
    bool wants_thread;
    usp_task task;

    usp_mutex lock; /* for the fields below, and for those of pending jobs */
    usp_condition changed;
    usp_job *first, *last;
    bool is_ending;
} usp_background;

/* The background must stay in place. */
void usp_background_init(usp_background *background, bool wants_thread);
/* Waits for all jobs. */
void usp_background_deinit(usp_background *background);

/* Starts the thread, unless that has been tried, and says whether there is one. */
bool usp_background_start(usp_background *background);

/* `job` must not be pending. */
void usp_background_add(usp_background *background, usp_job *job, void (*run)(void *argument),
                        void *argument);

/* Removes a job that waits behind another, so that it is no longer pending and is not run. False if
 * it is too late for that. The time is linear in the number of jobs before it. */
bool usp_background_take_back(usp_background *background, usp_job *job);

/* Once a job is not pending, all that it has written may be read. */
bool usp_background_is_pending(usp_background *background, const usp_job *job);
void usp_background_await(usp_background *background, const usp_job *job);
void usp_background_await_all(usp_background *background);

#endif
