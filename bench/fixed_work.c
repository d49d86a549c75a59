/* `fixed_work SECONDS` does the same small step over and over, some calls deep, and times each. One
 * that takes far longer than it should was interrupted. For each slice of time this gives the ratio
 * of the whole to the part that was left for work, whatever speed the host ran at just then.
 * The host's other work only ever adds to it, so this prints the lower quartile, in millionths,
 * and its own CPU time in nanoseconds. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    DEPTH = 24,
    FRAME_SIZE = 256,
    ROUNDS_IN_A_STEP = 50,
    LONGEST_STEP_NS = 1000,
    /* Many samples and several of a profiler's wake-ups, but mostly free of the host's other work.
     */
    SLICE_NS = 32 * 1000 * 1000,
    MAX_SLICES = 1 << 16,
    MILLION = 1000 * 1000,
};

static volatile uint64_t state = 1;

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t run_slice(void) {
    uint64_t started = read_clock(CLOCK_MONOTONIC);
    uint64_t time = started;
    uint64_t worked = 1;
    while (time - started < SLICE_NS) {
        for (int i = 0; i < ROUNDS_IN_A_STEP; i++)
            state = state * 31 + 1;
        uint64_t step = read_clock(CLOCK_MONOTONIC) - time;
        worked += step <= LONGEST_STEP_NS ? step : 0;
        time += step;
    }
    return (time - started) * MILLION / worked;
}

/* NOLINTNEXTLINE(misc-no-recursion): gives the samples a stack */
static __attribute__((noinline)) uint64_t descend(int depth) {
    volatile uint8_t frame[FRAME_SIZE];
    frame[0] = 0;
    uint64_t ratio = depth > 0 ? descend(depth - 1) : run_slice();
    return ratio + frame[0];
}

static int compare(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    static uint64_t ratios[MAX_SLICES];
    size_t count = 0;
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + (uint64_t)(strtod(argv[1], NULL) * 1e9);
    do
        ratios[count++] = descend(DEPTH);
    while (read_clock(CLOCK_MONOTONIC) < deadline && count < MAX_SLICES);
    qsort(ratios, count, sizeof *ratios, compare);
    printf("%" PRIu64 " %" PRIu64 "\n", ratios[count / 4], read_clock(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
