/* Holds the process's other threads still while a dump is written. Uses no heap. */
#ifndef USP_CRASH_WINDOWS_THREADS_H
#define USP_CRASH_WINDOWS_THREADS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <windows.h>

enum { USP_MAX_HELD_THREADS = 4096, USP_THREAD_NAME_SIZE = 256 };

typedef struct usp_listed_thread {
    HANDLE handle;
    DWORD id;
    uintptr_t environment_block;
    atomic_bool is_suspended;
} usp_listed_thread;

typedef struct usp_thread_list {
    _Atomic size_t count;
    usp_listed_thread items[USP_MAX_HELD_THREADS];
} usp_thread_list;

/* Lists the threads for which `is_wanted` holds, and suspends all but `crashed` and the caller. */
void usp_threads_suspend(usp_thread_list *list, DWORD crashed, bool (*is_wanted)(DWORD id));
/* Resumes the suspended threads. Any thread may call it, any number of times. */
void usp_threads_resume(usp_thread_list *list);
/* Resumes the threads, and empties the list. */
void usp_threads_release(usp_thread_list *list);

/* The name is "" if the thread has none, or if the name does not fit. */
void usp_thread_read_name(const usp_listed_thread *thread, char name[USP_THREAD_NAME_SIZE]);

#endif
