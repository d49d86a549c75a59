/* Crashes on Windows in the way that its first argument names, while a named thread waits. A second
 * argument is the folder for its dump. With -DLIBRARY it is a DLL that aborts as it is loaded. */
#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define APART __attribute__((noinline, used))

#ifdef LIBRARY

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved) {
    (void)module, (void)reason, (void)reserved;
    abort(); /* DllMain */
}

#else

#include <delayimp.h>
#include <unspool/self.h>

void throw_error(void); /* in windows_throws.cpp */

static int *volatile nowhere;
static volatile int steps; /* counted after each call, so that none is a tail call */

APART void fault(void) {
    SetLastError(ERROR_SHARING_VIOLATION);
    *nowhere = 1; /* fault */
    steps++;
}

APART void give_up(void) {
    abort(); /* give_up */
}

APART void check(void) {
    assert(steps == 77); /* check */
    assert(steps == 78);
}

APART void recurse(void) { /* NOLINT(misc-no-recursion): it is meant to overflow */
    volatile char room[1000];
    room[0] = 1;
    if (steps >= 0)
        recurse();
    steps += room[0];
}

APART void in_heap(void) {
    HeapLock(GetProcessHeap());
    fault();
    steps++;
}

APART void in_loader(void) {
    LoadLibraryW(L"crashes.dll");
    steps++;
}

/* As the helper for delay-loaded imports does, but with its details on the heap. */
APART void miss_library(void) {
    DelayLoadInfo *details = calloc(1, sizeof *details);
    details->cb = sizeof *details;
    details->szDll = _strdup("absent.dll");
    details->dwLastError = ERROR_MOD_NOT_FOUND;
    RaiseException(0xc06d007e, 0, 1, (ULONG_PTR[]){(ULONG_PTR)details});
    steps++;
}

APART DWORD WINAPI race(void *start) {
    WaitForSingleObject(start, INFINITE);
    fault();
    return 0;
}

static void four_threads(void) {
    HANDLE start = CreateEventW(NULL, TRUE, FALSE, NULL);
    HANDLE threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = CreateThread(NULL, 0, race, start, 0, NULL);
    SetEvent(start);
    WaitForMultipleObjects(4, threads, TRUE, INFINITE);
}

#ifdef HAS_EXCEPTIONS
APART DWORD WINAPI run_thrower(void *unused) {
    throw_error();
    return unused != NULL;
}

static void throw_in_thread(void) {
    WaitForSingleObject(CreateThread(NULL, 0, run_thrower, NULL, 0, NULL), INFINITE);
}
#endif

static const struct {
    const char *name;
    void (*run)(void);
} ways[] = {
    {"fault", fault},         {"abort", give_up},
    {"assert", check},        {"overflow", recurse},
    {"heap", in_heap},        {"loader", in_loader},
    {"import", miss_library}, {"four_threads", four_threads},
#ifdef HAS_EXCEPTIONS
    {"throw", throw_error},   {"throw_in_thread", throw_in_thread},
#endif
};

APART DWORD WINAPI wait_for_work(void *has_started) {
    SignalObjectAndWait(has_started, GetCurrentProcess(), INFINITE, FALSE);
    return 0;
}

static void start_worker(void) {
    typedef HRESULT WINAPI describe_fn(HANDLE thread, const wchar_t *name);
    FARPROC describe = GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "SetThreadDescription");
    HANDLE has_started = CreateEventW(NULL, FALSE, FALSE, NULL);
    HANDLE worker = CreateThread(NULL, 0, wait_for_work, has_started, 0, NULL);
    ((describe_fn *)(void (*)(void))describe)(worker, L"w\u00f6rker");
    WaitForSingleObject(has_started, INFINITE);
}

static LPTOP_LEVEL_EXCEPTION_FILTER runtime_filter;

/* Keeps Wine from starting its debugger. */
static LONG WINAPI previous_filter(EXCEPTION_POINTERS *pointers) {
    LONG verdict = runtime_filter(pointers);
    return verdict == EXCEPTION_CONTINUE_EXECUTION ? verdict
                                                   : TerminateProcess(GetCurrentProcess(), 42);
}

int main(int argc, char **argv) {
    runtime_filter = SetUnhandledExceptionFilter(previous_filter);
    usp_crash_options options = {
        .size = sizeof options, .dump_folder = argc > 2 ? argv[2] : NULL, .version = "1.2.3"};
    if (argc < 2 || usp_crash_handler_install_with(&options, NULL) != USP_OK ||
        usp_crash_annotate("user", "J\xc3\xbcrgen", NULL) != USP_OK)
        return 1;
    start_worker();
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run(); /* main */
    return 0;
}

#endif
