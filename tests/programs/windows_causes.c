/* Crashes a thread in each way in turn, and has dbghelp write WAY.dmp for each. It is linked with
 * msvc_throws.cpp, and loads two libraries late. */
#include <stdio.h>
#include <windows.h>

#include <dbghelp.h>

#define WAY(name) __attribute__((noinline)) static void name(void)

void throw_standard(void), throw_overriding(void), throw_pointer(void);

static volatile ULONG_PTR null = 0, non_canonical = 0xdeadbeefdeadbee0;
static volatile int count;

static MINIDUMP_EXCEPTION_INFORMATION exception;
static HANDLE has_crashed;

static BOOL write_dump(const char *way) {
    char path[MAX_PATH];
    snprintf(path, sizeof path, "%s.dmp", way);
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    return MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file, MiniDumpNormal,
                             &exception, NULL, NULL) &&
           CloseHandle(file);
}

static LONG WINAPI on_crash(EXCEPTION_POINTERS *pointers) {
    exception = (MINIDUMP_EXCEPTION_INFORMATION){GetCurrentThreadId(), pointers, FALSE};
    SetEvent(has_crashed);
    Sleep(INFINITE);
    return EXCEPTION_CONTINUE_SEARCH;
}

WAY(non_canonical_read) {
    count = *(int *)non_canonical;
}

WAY(null_call) {
    ((void (*)(void))null)();
    count++;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
WAY(overflow) {
    volatile BYTE local[100];
    local[count] = 1;
    if (count == 0)
        overflow();
    count = local[0];
}

WAY(missing_library) {
    void absent_function(void);
    absent_function();
}

WAY(missing_function) {
    void NoSuchFunction(void);
    NoSuchFunction();
}

#define ROW(name)                                                                                  \
    { #name, name }

static const struct {
    const char *name;
    void (*crash)(void);
} ways[] = {
    ROW(non_canonical_read), ROW(null_call),      ROW(overflow),         ROW(missing_library),
    ROW(missing_function),   ROW(throw_standard), ROW(throw_overriding), ROW(throw_pointer),
};

static DWORD WINAPI crash(void *index) {
    ways[*(size_t *)index].crash();
    ExitProcess(2);
}

int main(void) {
    has_crashed = CreateEventA(NULL, FALSE, FALSE, NULL);
    AddVectoredExceptionHandler(1, on_crash);
    BOOL is_written = TRUE;
    for (size_t i = 0; is_written && i < sizeof ways / sizeof ways[0]; i++) {
        HANDLE thread = CreateThread(NULL, 0, crash, &i, 0, NULL);
        WaitForSingleObject(has_crashed, INFINITE);
        is_written = write_dump(ways[i].name);
        TerminateThread(thread, 0);
        WaitForSingleObject(thread, INFINITE);
    }
    return !TerminateProcess(GetCurrentProcess(), !is_written);
}
