#include "os/thread.h"

#include <windows.h>

_Static_assert(sizeof(SRWLOCK) <= sizeof(usp_mutex), "the host's lock must fit");

enum {
    NS_PER_SECOND = 1000000000,
    STACK_SIZE = 8 << 20,
};

static SRWLOCK *host_lock(usp_mutex *mutex) {
    return (SRWLOCK *)(void *)mutex->storage;
}

void usp_mutex_init(usp_mutex *mutex) {
    InitializeSRWLock(host_lock(mutex));
}

void usp_mutex_deinit(usp_mutex *mutex) {
    (void)mutex;
}

void usp_mutex_lock(usp_mutex *mutex) {
    AcquireSRWLockExclusive(host_lock(mutex));
}

void usp_mutex_unlock(usp_mutex *mutex) {
    ReleaseSRWLockExclusive(host_lock(mutex));
}

typedef struct job {
    void (*task)(void *argument);
    void *argument;
} job;

static DWORD WINAPI run_job(void *argument) {
    const job *given = argument;
    given->task(given->argument);
    return 0;
}

static volatile bool forgoes_threads;

void usp_forgo_threads(void) {
    forgoes_threads = true;
}

void usp_run_in_parallel(void (*task)(void *argument), void *first, void *second) {
    job other = {task, second};
    HANDLE thread = forgoes_threads ? NULL
                                    : CreateThread(NULL, STACK_SIZE, run_job, &other,
                                                   STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    task(first);
    if (thread) {
        WaitForSingleObject(thread, INFINITE);
        CloseHandle(thread);
    } else {
        task(second);
    }
}

uint64_t usp_monotonic_ns(void) {
    LARGE_INTEGER now;
    LARGE_INTEGER rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (uint64_t)(now.QuadPart / rate.QuadPart * NS_PER_SECOND +
                      now.QuadPart % rate.QuadPart * NS_PER_SECOND / rate.QuadPart);
}

uint32_t usp_process_id(void) {
    return GetCurrentProcessId();
}
