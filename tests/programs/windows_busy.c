/* A Windows program to profile. It computes in two threads, calls into the system, and has a third
 * thread that only waits. `windows_busy ROUNDS` prints "ready", works, and exits with status 7. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#define FRAME __attribute__((noinline))

enum {
    EXIT_STATUS = 7,
    NUMBER_COUNT = 1000
};

typedef HRESULT WINAPI describe_fn(HANDLE thread, const WCHAR *description);

static volatile unsigned sink;
static int rounds;

static FRAME void spin(unsigned steps) {
    for (unsigned i = 0; i < steps; i++)
        sink = sink * 31 + i;
}

static FRAME int compare(const void *a, const void *b) {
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
    for (int i = 0; i < 20; i++)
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
    for (int i = 0; i < rounds; i++)
        spin(200000);
    return 0;
}

static FRAME DWORD WINAPI waiter(void *event) {
    name_thread(L"waiter");
    return WaitForSingleObject(event, INFINITE) + sink;
}

int main(int argc, char **argv) {
    rounds = (int)strtol(argv[argc - 1], NULL, 10);
    CreateThread(NULL, 0, waiter, CreateEventA(NULL, TRUE, FALSE, NULL), 0, NULL);
    HANDLE thread = CreateThread(NULL, 0, worker, NULL, 0, NULL);
    puts("ready");
    fflush(stdout);
    for (int i = 0; i < rounds; i++) {
        sort_numbers();
        use_memory();
    }
    WaitForSingleObject(thread, INFINITE);
    return EXIT_STATUS;
}
