#include "crash/windows/threads.h"

#include "crash/windows/native.h"

enum {
    THREAD_ACCESS = THREAD_QUERY_INFORMATION | THREAD_GET_CONTEXT | THREAD_SUSPEND_RESUME,
    BASIC_INFORMATION = 0,
    NAME_INFORMATION = 38,
};

typedef struct basic_information {
    NTSTATUS exit_status;
    void *environment_block;
    uintptr_t process_id, thread_id;
    uintptr_t affinity;
    LONG priority, base_priority;
} basic_information;

/* False for a thread that has ended, which stays in the system's list while it has handles. */
static bool describe(HANDLE handle, usp_listed_thread *thread) {
    basic_information basic;
    if (!NT_SUCCESS(usp_native.query_thread(handle, BASIC_INFORMATION, &basic, sizeof basic, NULL)))
        return false;
    thread->handle = handle;
    thread->id = (DWORD)basic.thread_id;
    thread->environment_block = (uintptr_t)basic.environment_block;
    return basic.exit_status == (NTSTATUS)STILL_ACTIVE;
}

void usp_threads_suspend(usp_thread_list *list, DWORD crashed, bool (*is_wanted)(DWORD id)) {
    HANDLE unlisted = NULL; /* stays open until the next thread has been found from it */
    for (HANDLE handle = NULL;
         list->count < USP_MAX_HELD_THREADS &&
         usp_native.next_thread(GetCurrentProcess(), handle, THREAD_ACCESS, 0, 0, &handle) == 0;) {
        if (unlisted)
            CloseHandle(unlisted);
        usp_listed_thread *thread = &list->items[list->count];
        unlisted = describe(handle, thread) && is_wanted(thread->id) ? NULL : handle;
        if (unlisted)
            continue;
        thread->is_suspended = thread->id != crashed && thread->id != GetCurrentThreadId() &&
                               SuspendThread(handle) != (DWORD)-1;
        list->count++;
    }
    if (unlisted)
        CloseHandle(unlisted);
}

void usp_threads_resume(usp_thread_list *list) {
    for (size_t i = 0; i < list->count; i++)
        if (atomic_exchange(&list->items[i].is_suspended, false))
            ResumeThread(list->items[i].handle);
}

void usp_threads_release(usp_thread_list *list) {
    usp_threads_resume(list);
    while (list->count > 0)
        CloseHandle(list->items[--list->count].handle);
}

void usp_thread_read_name(const usp_listed_thread *thread, char name[USP_THREAD_NAME_SIZE]) {
    struct {
        UNICODE_STRING text;
        wchar_t room[USP_THREAD_NAME_SIZE];
    } found = {0};
    int length = 0;
    if (NT_SUCCESS(
            usp_native.query_thread(thread->handle, NAME_INFORMATION, &found, sizeof found, NULL)))
        length = WideCharToMultiByte(CP_UTF8, 0, found.text.Buffer,
                                     (int)(found.text.Length / sizeof(wchar_t)), name,
                                     USP_THREAD_NAME_SIZE - 1, NULL, NULL);
    name[length] = '\0';
}
