/* Prints its own stack, or crashes, on Windows in the way that its first argument names. Each line
 * that a trace should show ends in a comment that names it. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unspool/self.h>
#include <windows.h>

#define APART __attribute__((noinline, used))

typedef void caller(void (*function)(void));

static int *volatile nowhere;
static void (*volatile pointer)(void);
static volatile int steps; /* counted after each call, so that none is a tail call */

static inline __attribute__((always_inline)) void store(void) {
    *nowhere = 1; /* store */
}

APART void fault(void) {
    store(); /* fault */
    steps++;
}

APART void print(void) {
    steps += usp_print_trace(stdout, NULL) != USP_OK; /* print */
    void *frames[64];
    if (usp_backtrace(frames, 64) < 3 || frames[1] != __builtin_return_address(0))
        exit(1);
}

APART void call_null(void) {
    pointer(); /* call_null */
    steps++;
}

APART void give_up(void) {
    abort(); /* give_up */
}

APART void recurse(void) { /* NOLINT(misc-no-recursion): it is meant to overflow */
    volatile char room[200];
    room[0] = 1;
    if (steps >= 0)
        recurse(); /* recurse */
    steps += room[0];
}

APART DWORD WINAPI run_recursion(void *unused) {
    usp_crash_handler_prepare_thread(NULL);
    recurse(); /* run_recursion */
    return unused != NULL;
}

static void overflow_thread(void) {
    WaitForSingleObject(CreateThread(NULL, 0, run_recursion, NULL, 0, NULL), INFINITE);
}

APART DWORD WINAPI race(void *start) {
    WaitForSingleObject(start, INFINITE);
    fault(); /* race */
    return 0;
}

static void two_threads(void) {
    HANDLE start = CreateEventW(NULL, TRUE, FALSE, NULL);
    HANDLE threads[] = {CreateThread(NULL, 0, race, start, 0, NULL),
                        CreateThread(NULL, 0, race, start, 0, NULL)};
    Sleep(200);
    SetEvent(start);
    WaitForMultipleObjects(2, threads, TRUE, INFINITE);
}

APART void in_heap(void) {
    HeapLock(GetProcessHeap());
    fault(); /* in_heap */
    steps++;
}

/* The second library takes the place of the first, with another frame at the same address. */
APART void in_libraries(void) {
    static const wchar_t *const names[] = {L"first.dll", L"second.dll"};
    for (volatile int i = 0; i < 2; i++) {
        HMODULE library = LoadLibraryW(names[i]);
        ((caller *)(void (*)(void))GetProcAddress(library, "call_back"))(print); /* in_libraries */
        FreeLibrary(library);
    }
}

APART void in_generated_code(void) {
#ifdef __x86_64__
    static const uint8_t code[] = {0x53, 0x48, 0x83, 0xec, 0x60, /* push rbx; sub rsp, 96 */
                                   0xff, 0xd1,                   /* call rcx */
                                   0x48, 0x83, 0xc4, 0x60, 0x5b, 0xc3};
    static const uint8_t unwind[] = {1, 5, 2, 0, 5, 0xb2, 1, 0x30};
    static RUNTIME_FUNCTION row = {0, sizeof code, 64};
#else
    static const uint8_t code[] = {0x55, 0x89, 0xe5, /* push ebp; mov ebp, esp */
                                   0xff, 0x55, 0x08, /* call [ebp + 8] */
                                   0x5d, 0xc3};
#endif
    uint8_t *block = VirtualAlloc(NULL, 4096, MEM_COMMIT | MEM_RESERVE, PAGE_EXECUTE_READWRITE);
    memcpy(block, code, sizeof code);
#ifdef __x86_64__
    memcpy(block + 64, unwind, sizeof unwind);
    RtlAddFunctionTable(&row, 1, (uintptr_t)block);
#endif
    ((caller *)(uintptr_t)block)(print); /* in_generated_code */
    steps++;
}

/* From a real CONTEXT, and then from one with a wild sp. */
static LONG WINAPI check_context(EXCEPTION_POINTERS *pointers) {
    usp_frame frames[64];
    usp_end end = USP_END_NO_RULE;
    CONTEXT context = *pointers->ContextRecord;
    size_t count = usp_capture(&context, frames, sizeof *frames, 64, &end);
    bool is_right = count > 3 && end == USP_END_ROOT &&
                    frames[0].pc == (uintptr_t)pointers->ExceptionRecord->ExceptionAddress;
#ifdef __x86_64__
    context.Rsp = context.Rbp = 16;
#else
    context.Esp = context.Ebp = 16;
#endif
    is_right &= usp_capture(&context, frames, sizeof *frames, 64, &end) == 1;
    ExitProcess(is_right && end == USP_END_STACK_EXHAUSTED ? 0 : 1);
}

static void from_context(void) {
    AddVectoredExceptionHandler(1, check_context);
    fault();
    steps++;
}

static const struct {
    const char *name;
    void (*run)(void);
} ways[] = {
    {"print", print},
    {"fault", fault},
    {"null", call_null},
    {"abort", give_up},
    {"overflow", recurse},
    {"overflow_thread", overflow_thread},
    {"two_threads", two_threads},
    {"heap", in_heap},
    {"libraries", in_libraries},
    {"generated", in_generated_code},
    {"context", from_context},
};

/* It also keeps Wine from starting its debugger. */
static LONG WINAPI previous_filter(EXCEPTION_POINTERS *pointers) {
    (void)pointers;
    return TerminateProcess(GetCurrentProcess(), 42);
}

int main(int argc, char **argv) {
    SetUnhandledExceptionFilter(previous_filter);
    if (argc < 2 || usp_crash_handler_install(NULL) != USP_OK)
        return 1;
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run(); /* main */
    return 0;
}
