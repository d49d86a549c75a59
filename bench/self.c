/* Times usp_backtrace, libunwind's unw_backtrace and glibc's backtrace at one place, 32 frames deep
 * and without frame pointers. Prints each one's nanoseconds a call, and whether ours and glibc's
 * frames are the same. */
#include "os/thread.h"

#include <dlfcn.h>
#include <string.h>
#include <unspool/self.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

enum {
    CAPACITY = 64,
    WANTED_DEPTH = 32,
    ROUNDS = 25,
    ROUND_NS = 4000000,
    CALLS_BETWEEN_CLOCKS = 200,
    METHODS = 3,
};

typedef int backtrace_fn(void **frames, int capacity);

static backtrace_fn *methods[METHODS] = {usp_backtrace, unw_backtrace};
static void *frames[METHODS][CAPACITY];
static int counts[METHODS];
static double best_ns[METHODS];
static volatile int steps;

/* The methods take turns, so that a busy machine slows them alike. */
__attribute__((noinline)) static void measure(void) {
    for (int turn = 0; turn < ROUNDS * METHODS; turn++) {
        int method = turn % METHODS;
        backtrace_fn *walk = methods[method];
        if (!walk)
            return;
        uint64_t started = usp_monotonic_ns();
        uint64_t calls = 0;
        for (; usp_monotonic_ns() - started < ROUND_NS; calls += CALLS_BETWEEN_CLOCKS)
            for (int i = 0; i < CALLS_BETWEEN_CLOCKS; i++)
                counts[method] = walk(frames[method], CAPACITY);
        double ns = (double)(usp_monotonic_ns() - started) / (double)calls;
        if (calls && (best_ns[method] == 0 || ns < best_ns[method]))
            best_ns[method] = ns;
    }
}

/* Distinct functions with frames of distinct sizes, as in a real program. */
#define LEVEL(number, next)                                                                        \
    __attribute__((noinline)) static void level_##number(void) {                                   \
        volatile char room[8 * (number)];                                                          \
        room[0] = 1;                                                                               \
        (next)();                                                                                  \
        steps += room[0];                                                                          \
    }
#define NINE_LEVELS(tens, next)                                                                    \
    LEVEL(tens##1, next)                                                                           \
    LEVEL(tens##2, level_##tens##1)                                                                \
    LEVEL(tens##3, level_##tens##2)                                                                \
    LEVEL(tens##4, level_##tens##3)                                                                \
    LEVEL(tens##5, level_##tens##4)                                                                \
    LEVEL(tens##6, level_##tens##5)                                                                \
    LEVEL(tens##7, level_##tens##6)                                                                \
    LEVEL(tens##8, level_##tens##7)                                                                \
    LEVEL(tens##9, level_##tens##8)
NINE_LEVELS(1, measure)
NINE_LEVELS(2, level_19)
NINE_LEVELS(3, level_29)

int main(void) {
    /* libunwind defines backtrace too. */
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    methods[2] = (backtrace_fn *)(uintptr_t)(libc ? dlsym(libc, "backtrace") : NULL);
    if (!methods[2])
        return 1;
    level_39();
    bool is_same = counts[0] == counts[2] && memcmp(frames[0], frames[2], sizeof frames[0]) == 0;
    printf("%.1f %.1f %.1f %d %d\n", best_ns[0], best_ns[1], best_ns[2], counts[0], is_same);
    return counts[0] != WANTED_DEPTH || counts[1] != WANTED_DEPTH;
}
