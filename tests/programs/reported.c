/* Fails in the way that its argument names, so that a sanitizer or a handler reports it. Each line
 * that tests look for in a stack ends with its function's name. */
#include <execinfo.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

enum { MAX_FRAMES = 32, FRAME_SIZE = 2000 };

volatile int shared;
_Alignas(64) int has_raced; /* apart, since ThreadSanitizer remembers few accesses to a word */
int *volatile block;

#ifdef OTHER_BUILD
KEPT int padding(int count) {
    for (int i = 0; i < count; i++)
        shared += i * getpid();
    return shared;
}
#endif

/* NOLINTBEGIN(clang-analyzer-*, bugprone-signal-handler): the faults are the program's purpose */
INLINED int peek(const volatile int *pointer) {
    return *pointer; /* peek */
}

/* Its first instruction faults, so the address before that is another function's. */
KEPT int use(const int *pointer) {
    return peek(pointer) + 1; /* use */
}

KEPT void allocate(void) {
    block = malloc(sizeof *block); /* allocate */
}

KEPT void release(void) {
    free(block); /* release */
}

KEPT void add(int amount) {
    shared += amount; /* add */
}

/* The call is its last instruction, so the address after that is another function's. */
KEPT void give_up(void) {
    abort(); /* give_up */
}

/* NOLINTNEXTLINE(misc-no-recursion) */
KEPT int descend(int depth) {
    volatile char room[FRAME_SIZE];
    room[0] = (char)depth;
    return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

KEPT void print_stack(int number) {
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES); /* print_stack */
    backtrace_symbols_fd(frames, count, STDERR_FILENO);
    _exit(number);
}

KEPT void *race(void *unused) {
    add(1); /* race */
    __atomic_store_n(&has_raced, 1, __ATOMIC_RELAXED);
    return unused;
}

KEPT int fail(const char *way) {
    if (strstr(way, "handled"))
        signal(SIGSEGV, print_stack);
    if (strstr(way, "recurse"))
        shared = descend(shared);
    if (strstr(way, "abort"))
        give_up(); /* fail */
    if (strstr(way, "allocate"))
        allocate(); /* fail */
    if (strstr(way, "free"))
        release();                             /* fail */
    if (strstr(way, "use") && use(block) == 2) /* fail */
        shared = getpid();
    if (strstr(way, "overflow")) {
        shared = INT_MAX;
        add(1); /* fail */
    }
    if (strstr(way, "race")) {
        pthread_t thread;
        pthread_create(&thread, NULL, race, NULL); /* fail */
        while (!__atomic_load_n(&has_raced, __ATOMIC_RELAXED))
            continue;
        add(1); /* fail */
        pthread_join(thread, NULL);
    }
    block = NULL;
    return 0;
}
/* NOLINTEND(clang-analyzer-*, bugprone-signal-handler) */

int main(int argc, char **argv) {
    return argc == 2 && fail(argv[1]) != 0; /* main */
}
