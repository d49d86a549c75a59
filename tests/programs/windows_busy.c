/* A Windows program to profile. It computes in two threads, calls into the system, and has a third
 * thread that only waits. `windows_busy MILLISECONDS [DUMP]` prints "ready", works for that long,
 * and exits with status 7. With DUMP, it ends by crashing and writing a minidump there. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#include <dbghelp.h>

#define FRAME __attribute__((noinline))

enum { EXIT_STATUS = 7, NUMBER_COUNT = 1000 };

typedef HRESULT WINAPI describe_fn(HANDLE thread, const WCHAR *description);

static volatile unsigned sink;
static int *volatile target = (int *)&sink;
static DWORD started, duration;
static const char *dump_path;

static BOOL has_time(void) {
    return GetTickCount() - started < duration;
}

static FRAME void spin(unsigned steps) {
    for (unsigned i = 0; i < steps; i++)
        sink = sink * 31 + i;
}

static FRAME int compare(const void *a, const void *b) {
    *target = 1;
    spin(10);
    return *(const int *)a - *(const int *)b;
}

static FRAME void sort_numbers(void) {
    int numbers[NUMBER_COUNT];
    for (int i = 0; i < NUMBER_COUNT; i++)
        numbers[i] = i * 7919 % NUMBER_COUNT;
    qsort(numbers, NUMBER_COUNT, sizeof *numbers, compare);
    sink += (unsigned)numbers[1];
}

static FRAME void use_memory(void) {
    for (int i = 0; i < 40; i++)
        VirtualFree(VirtualAlloc(NULL, 1 << 16, MEM_COMMIT, PAGE_READWRITE), 0, MEM_RELEASE);
    sink++;
}

static void name_thread(const WCHAR *name) {
    FARPROC describe = GetProcAddress(GetModuleHandleA("kernelbase"), "SetThreadDescription");
    ((describe_fn *)(void (*)(void))describe)(GetCurrentThread(), name);
}

static FRAME DWORD WINAPI worker(void *unused) {
    (void)unused;
    name_thread(L"worker");
    while (has_time())
        spin(200000);
    return 0;
}

static FRAME DWORD WINAPI waiter(void *event) {
    name_thread(L"waiter");
    return WaitForSingleObject(event, INFINITE) + sink;
}

static DWORD WINAPI write_dump(void *exception) {
    HANDLE file = CreateFileA(dump_path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    BOOL is_written = MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file,
                                        MiniDumpNormal, exception, NULL, NULL);
    CloseHandle(file);
    TerminateProcess(GetCurrentProcess(), is_written ? EXIT_STATUS : 1);
    return 0;
}

static LONG WINAPI on_crash(EXCEPTION_POINTERS *pointers) {
    MINIDUMP_EXCEPTION_INFORMATION exception = {GetCurrentThreadId(), pointers, FALSE};
    WaitForSingleObject(CreateThread(NULL, 0, write_dump, &exception, 0, NULL), INFINITE);
    return EXCEPTION_CONTINUE_SEARCH;
}

int main(int argc, char **argv) {
    duration = strtoul(argv[1], NULL, 10);
    started = GetTickCount();
    CreateThread(NULL, 0, waiter, CreateEventA(NULL, TRUE, FALSE, NULL), 0, NULL);
    HANDLE thread = CreateThread(NULL, 0, worker, NULL, 0, NULL);
    puts("ready");
    fflush(stdout);
    while (has_time()) {
        sort_numbers();
        use_memory();
    }
    WaitForSingleObject(thread, INFINITE);
    if (argc > 2) {
        dump_path = argv[2];
        AddVectoredExceptionHandler(1, on_crash);
        target = NULL;
        sort_numbers();
    }
    return EXIT_STATUS;
}
