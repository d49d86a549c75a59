/* Crashes, and has another thread write a minidump to the path in its argument. Prints
 * the ids of the crashed thread and of one that waits. */
#include <stdio.h>
#include <windows.h>

#include <dbghelp.h>

#define FRAME __attribute__((noinline))

static volatile int count;
static int *volatile nowhere = (int *)16;
static volatile LONG has_started;
static const char *path;

static DWORD WINAPI write_dump(void *exception) {
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    BOOL is_written = MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file,
                                        MiniDumpNormal, exception, NULL, NULL);
    CloseHandle(file);
    TerminateProcess(GetCurrentProcess(), !is_written);
    return 0;
}

static LONG WINAPI on_crash(EXCEPTION_POINTERS *pointers) {
    MINIDUMP_EXCEPTION_INFORMATION exception = {GetCurrentThreadId(), pointers, FALSE};
    WaitForSingleObject(CreateThread(NULL, 0, write_dump, &exception, 0, NULL), INFINITE);
    return EXCEPTION_CONTINUE_SEARCH;
}

static FRAME DWORD WINAPI idle(void *unused) {
    (void)unused;
    has_started = 1;
    while (count >= 0)
        Sleep(INFINITE);
    return 0;
}

static FRAME void fault(void) {
    *nowhere = 1;
}

static FRAME void outer(void) {
    fault();
    count++;
}

int main(int argc, char **argv) {
    path = argv[argc - 1];
    DWORD waiter = 0;
    CreateThread(NULL, 0, idle, NULL, 0, &waiter);
    while (!has_started)
        Sleep(1);
    printf("%lu %lu\n", GetCurrentThreadId(), waiter);
    fflush(stdout);
    AddVectoredExceptionHandler(1, on_crash);
    outer();
    return count;
}
