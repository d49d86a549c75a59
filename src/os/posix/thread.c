#include "os/thread.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(usp_mutex), "the host's lock must fit");

static pthread_mutex_t *host_mutex(usp_mutex *mutex) {
    return (pthread_mutex_t *)(void *)mutex->storage;
}

void usp_mutex_init(usp_mutex *mutex) {
    pthread_mutex_init(host_mutex(mutex), NULL);
}

void usp_mutex_deinit(usp_mutex *mutex) {
    pthread_mutex_destroy(host_mutex(mutex));
}

void usp_mutex_lock(usp_mutex *mutex) {
    pthread_mutex_lock(host_mutex(mutex));
}

void usp_mutex_unlock(usp_mutex *mutex) {
    pthread_mutex_unlock(host_mutex(mutex));
}

typedef struct job {
    void (*task)(void *argument);
    void *argument;
} job;

static void *run_job(void *argument) {
    const job *given = argument;
    given->task(given->argument);
    return NULL;
}

static bool forgoes_threads;

void usp_forgo_threads(void) {
    forgoes_threads = true;
}

void usp_run_in_parallel(void (*task)(void *argument), void *first, void *second) {
    job other = {task, second};
    pthread_t thread;
    bool has_thread = !forgoes_threads && pthread_create(&thread, NULL, run_job, &other) == 0;
    task(first);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        task(second);
}

uint64_t usp_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint32_t usp_process_id(void) {
    return (uint32_t)getpid();
}
