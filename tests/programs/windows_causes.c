/* Crashes in the way that its argument names, and has dbghelp write WAY.dmp. It is linked with
 * msvc_throws.cpp, and loads two libraries late. */
#include <stdio.h>
#include <windows.h>

#include <dbghelp.h>

#define WAY(name) __attribute__((noinline)) static void name(void)

void throw_standard(void), throw_overriding(void), throw_pointer(void);

static volatile ULONG_PTR null = 0, non_canonical = 0xdeadbeefdeadbee0;
static volatile int count;

static char path[MAX_PATH];
static MINIDUMP_EXCEPTION_INFORMATION exception;
static HANDLE has_crashed;

/* This thread is started early, since an overflowed stack has no room to start one. */
static DWORD WINAPI write_dump(void *unused) {
    (void)unused;
    WaitForSingleObject(has_crashed, INFINITE);
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    BOOL is_written = MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file,
                                        MiniDumpNormal, &exception, NULL, NULL);
    CloseHandle(file);
    return (DWORD)TerminateProcess(GetCurrentProcess(), !is_written);
}

static LONG WINAPI on_crash(EXCEPTION_POINTERS *pointers) {
    exception = (MINIDUMP_EXCEPTION_INFORMATION){GetCurrentThreadId(), pointers, FALSE};
    SetEvent(has_crashed);
    Sleep(INFINITE);
    return EXCEPTION_CONTINUE_SEARCH;
}

WAY(null_write) {
    ((int *)null)[4] = 1;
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
    ROW(null_write),     ROW(non_canonical_read), ROW(null_call),
    ROW(overflow),       ROW(missing_library),    ROW(missing_function),
    ROW(throw_standard), ROW(throw_overriding),   ROW(throw_pointer),
};

int main(int argc, char **argv) {
    snprintf(path, sizeof path, "%s.dmp", argv[argc - 1]);
    has_crashed = CreateEventA(NULL, FALSE, FALSE, NULL);
    CreateThread(NULL, 0, write_dump, NULL, 0, NULL);
    AddVectoredExceptionHandler(1, on_crash);
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++)
        if (strcmp(argv[argc - 1], ways[i].name) == 0)
            ways[i].crash();
    return 2;
}
