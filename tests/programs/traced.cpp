// Does each thing that makes a trace's stacks hard to rebuild. Its arguments are two libraries
// built from traced_library.c, then a program that a child of it runs.
#include <csetjmp>
#include <csignal>
#include <ctime>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): GCC builds it
#define KEPT extern "C" __attribute__((noipa))

static volatile int sink;
static jmp_buf landing;

static inline __attribute__((always_inline)) void inlined_work(int amount) {
    for (int i = 0; i < amount; i++)
        sink = sink + i;
}

KEPT void leaf(int amount) {
    inlined_work(amount);
}

KEPT void tail_caller(int amount) {
    sink = amount;
    leaf(amount + 1);
}

// NOLINTBEGIN(misc-no-recursion): frames of one function are the hard case
KEPT int fibonacci(int n) {
    int result = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    sink = result;
    return result;
}

// Only the outermost of its frames calls setjmp, and they are more than the CPU remembers.
KEPT void jumper(int depth) {
    if (depth == 0 && setjmp(landing)) {
        leaf(3);
        return;
    }
    if (depth == 70)
        longjmp(landing, 1);
    jumper(depth + 1);
    sink = depth;
}

struct cleaner {
    ~cleaner() {
        leaf(2);
    }
};

KEPT void thrower(int value) {
    cleaner cleans;
    if (value)
        throw value;
}

// The exception passes frames of this function that have no landing pad, and one that only cleans.
KEPT void catcher(int depth) {
    if (depth > 0) {
        if (depth == 2) {
            cleaner cleans;
            catcher(depth + 1);
        } else if (depth == 4) {
            thrower(1);
        } else {
            catcher(depth + 1);
        }
        sink = depth;
        return;
    }
    try {
        catcher(1);
    } catch (int) {
        leaf(4);
    }
    sink = 0;
}

// NOLINTEND(misc-no-recursion)

KEPT void handler(int) {
    leaf(5);
    sink = 0;
}

KEPT void *worker(void *) {
    for (int i = 0; i < 200; i++)
        tail_caller(7);
    return nullptr;
}

KEPT void run_library(const char *path) {
    void *library = dlopen(path, RTLD_LAZY);
    reinterpret_cast<void (*)(void (*)(int))>(dlsym(library, "library_work"))(leaf);
    dlclose(library);
}

KEPT void run_child(char **command) {
    if (fork() == 0) {
        leaf(6);
        execv(command[0], command);
    }
    wait(nullptr);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the outermost catcher catches it
int main(int, char **argv) {
    pthread_t thread;
    pthread_create(&thread, nullptr, worker, nullptr);
    fibonacci(15);
    pthread_join(thread, nullptr);
    jumper(0);
    catcher(0);
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    run_library(argv[1]);
    if (argv[2]) {
        run_library(argv[2]);
        run_child(argv + 3);
    }
    return 0;
}
