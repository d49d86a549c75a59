#include "os/background.h"

#include <stddef.h>

void usp_background_init(usp_background *background, bool wants_thread) {
    *background = (usp_background){.wants_thread = wants_thread};
    usp_mutex_init(&background->lock);
    usp_condition_init(&background->changed);
}

void usp_background_deinit(usp_background *background) {
    usp_mutex_lock(&background->lock);
    background->is_ending = true;
    usp_mutex_unlock(&background->lock);
    usp_condition_wake_all(&background->changed);
    usp_task_await(&background->task);
    usp_condition_deinit(&background->changed);
    usp_mutex_deinit(&background->lock);
}

/* Waits for a job; NULL when there will be no more. A job stays first in the list while it runs. */
static usp_job *await_next(usp_background *background) {
    usp_mutex_lock(&background->lock);
    while (!background->first && !background->is_ending)
        usp_condition_wait(&background->changed, &background->lock);
    usp_job *job = background->first;
    usp_mutex_unlock(&background->lock);
    return job;
}

static void run_jobs(void *argument) {
    usp_background *background = argument;
    for (usp_job *job; (job = await_next(background));) {
        job->run(job->argument);
        usp_mutex_lock(&background->lock);
        background->first = job->next;
        job->is_pending = false;
        usp_mutex_unlock(&background->lock);
        usp_condition_wake_all(&background->changed);
    }
}

bool usp_background_start(usp_background *background) {
    if (background->wants_thread && !background->task.has_thread)
        background->wants_thread = usp_task_try_start(&background->task, run_jobs, background);
    return background->wants_thread;
}

void usp_background_add(usp_background *background, usp_job *job, void (*run)(void *argument),
                        void *argument) {
    if (!usp_background_start(background)) {
        run(argument);
        return;
    }
    *job = (usp_job){.run = run, .argument = argument, .is_pending = true};
    usp_mutex_lock(&background->lock);
    *(background->first ? &background->last->next : &background->first) = job;
    background->last = job;
    usp_mutex_unlock(&background->lock);
    usp_condition_wake_all(&background->changed);
}

bool usp_background_take_back(usp_background *background, usp_job *job) {
    usp_mutex_lock(&background->lock);
    bool is_waiting = job->is_pending && job != background->first;
    if (is_waiting) {
        usp_job *previous = background->first;
        while (previous->next != job)
            previous = previous->next;
        previous->next = job->next;
        if (background->last == job)
            background->last = previous;
        job->is_pending = false;
    }
    usp_mutex_unlock(&background->lock);
    return is_waiting;
}

bool usp_background_is_pending(usp_background *background, const usp_job *job) {
    usp_mutex_lock(&background->lock);
    bool is_pending = job->is_pending;
    usp_mutex_unlock(&background->lock);
    return is_pending;
}

void usp_background_await(usp_background *background, const usp_job *job) {
    usp_mutex_lock(&background->lock);
    while (job->is_pending)
        usp_condition_wait(&background->changed, &background->lock);
    usp_mutex_unlock(&background->lock);
}

void usp_background_await_all(usp_background *background) {
    usp_mutex_lock(&background->lock);
    while (background->first)
        usp_condition_wait(&background->changed, &background->lock);
    usp_mutex_unlock(&background->lock);
}
