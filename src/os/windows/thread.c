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

static CONDITION_VARIABLE *host_condition(usp_condition *condition) {
    return (CONDITION_VARIABLE *)(void *)condition->storage;
}

void usp_condition_init(usp_condition *condition) {
    InitializeConditionVariable(host_condition(condition));
}

void usp_condition_deinit(usp_condition *condition) {
    (void)condition;
}

void usp_condition_wait(usp_condition *condition, usp_mutex *mutex) {
    SleepConditionVariableSRW(host_condition(condition), host_lock(mutex), INFINITE, 0);
}

void usp_condition_wait_for(usp_condition *condition, usp_mutex *mutex, uint32_t microseconds) {
    enum { US_PER_MS = 1000 };
    SleepConditionVariableSRW(host_condition(condition), host_lock(mutex), microseconds / US_PER_MS,
                              0);
}

void usp_condition_wake_all(usp_condition *condition) {
    WakeAllConditionVariable(host_condition(condition));
}

static DWORD WINAPI run_task(void *argument) {
    const usp_task *task = argument;
    task->run(task->argument);
    return 0;
}

bool usp_task_create_thread(usp_task *task) {
    task->thread = (uintptr_t)CreateThread(NULL, STACK_SIZE, run_task, task,
                                           STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return task->thread != 0;
}

void usp_task_await(usp_task *task) {
    if (task->has_thread) {
        WaitForSingleObject((HANDLE)task->thread, INFINITE);
        CloseHandle((HANDLE)task->thread);
    }
    task->has_thread = false;
}

void usp_yield_processor(void) {
    SwitchToThread();
}

void usp_sleep_ms(uint32_t ms) {
    Sleep(ms);
}

uint64_t usp_monotonic_ns(void) {
    LARGE_INTEGER now;
    LARGE_INTEGER rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (uint64_t)(now.QuadPart / rate.QuadPart * NS_PER_SECOND +
                      now.QuadPart % rate.QuadPart * NS_PER_SECOND / rate.QuadPart);
}

/* Windows counts tenths of a microsecond from 1601. */
uint64_t usp_calendar_ns(void) {
    const uint64_t ticks_before_1970 = UINT64_C(116444736000000000);
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return (((uint64_t)now.dwHighDateTime << 32 | now.dwLowDateTime) - ticks_before_1970) * 100;
}

uint32_t usp_process_id(void) {
    return GetCurrentProcessId();
}
