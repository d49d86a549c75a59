#include "os/thread.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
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

_Static_assert(sizeof(pthread_cond_t) <= sizeof(usp_condition), "the host's condition must fit");

static pthread_cond_t *host_condition(usp_condition *condition) {
    return (pthread_cond_t *)(void *)condition->storage;
}

void usp_condition_init(usp_condition *condition) {
    pthread_cond_init(host_condition(condition), NULL);
}

void usp_condition_deinit(usp_condition *condition) {
    pthread_cond_destroy(host_condition(condition));
}

void usp_condition_wait(usp_condition *condition, usp_mutex *mutex) {
    pthread_cond_wait(host_condition(condition), host_mutex(mutex));
}

void usp_condition_wait_for(usp_condition *condition, usp_mutex *mutex, uint32_t microseconds) {
    uint64_t end = usp_calendar_ns() + (uint64_t)microseconds * USP_NS_PER_US;
    struct timespec time = {(time_t)(end / USP_NS_PER_SECOND), (long)(end % USP_NS_PER_SECOND)};
    pthread_cond_timedwait(host_condition(condition), host_mutex(mutex), &time);
}

void usp_condition_wake_all(usp_condition *condition) {
    pthread_cond_broadcast(host_condition(condition));
}

static void *run_task(void *argument) {
    const usp_task *task = argument;
    task->run(task->argument);
    return NULL;
}

/* A task does what a main thread would, but musl gives it 128 KiB of stack, and macOS 512 KiB. */
static bool create_with_ample_stack(usp_task *task) {
    enum { LEAST_STACK_SIZE = 2 << 20 };
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    size_t size = 0;
    if (pthread_attr_getstacksize(&attributes, &size) == 0 && size < LEAST_STACK_SIZE)
        pthread_attr_setstacksize(&attributes, LEAST_STACK_SIZE);
    pthread_t thread;
    bool is_created = pthread_create(&thread, &attributes, run_task, task) == 0;
    if (is_created)
        task->thread = (uintptr_t)thread;
    pthread_attr_destroy(&attributes);
    return is_created;
}

/* The thread blocks all signals but those that it causes itself. The others are meant to interrupt
 * the thread that started it, or are read from a descriptor. */
bool usp_task_create_thread(usp_task *task) {
    static const int own_signals[] = {SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGTRAP,
                                      SIGSYS,  SIGABRT, SIGPIPE, SIGXFSZ, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof own_signals / sizeof *own_signals; i++)
        sigdelset(&blocked, own_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool is_created = create_with_ample_stack(task);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_created;
}

void usp_task_await(usp_task *task) {
    if (task->has_thread)
        pthread_join((pthread_t)task->thread, NULL);
    task->has_thread = false;
}

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * USP_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void usp_yield_processor(void) {
    sched_yield();
}

void usp_sleep_ms(uint32_t ms) {
    enum { MS_PER_SECOND = 1000 };
    struct timespec time = {.tv_sec = (time_t)(ms / MS_PER_SECOND),
                            .tv_nsec = (long)(ms % MS_PER_SECOND * USP_NS_PER_MS)};
    nanosleep(&time, NULL);
}

uint64_t usp_monotonic_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t usp_calendar_ns(void) {
    return read_clock(CLOCK_REALTIME);
}

uint32_t usp_process_id(void) {
    return (uint32_t)getpid();
}
