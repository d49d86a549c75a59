/* `fixed_work SECONDS` does the same slice of work over and over, some calls deep, and prints the
 * median time of a slice in nanoseconds, and its own CPU time. A slice spans many samples, but is
 * short enough for most to escape the machine's other work. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    DEPTH = 24,
    FRAME_SIZE = 256,
    STEPS_IN_A_SLICE = 4 * 1000 * 1000,
    MAX_SLICES = 1 << 16,
};

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Each step waits for the last, so its time depends little on caches or a sibling core.
 * NOLINTNEXTLINE(misc-no-recursion): gives the samples a stack */
static __attribute__((noinline)) uint64_t work(int depth, uint64_t state) {
    volatile uint8_t frame[FRAME_SIZE];
    frame[0] = (uint8_t)depth;
    if (depth > 0)
        return work(depth - 1, state) + frame[0];
    for (int i = 0; i < STEPS_IN_A_SLICE; i++)
        state = (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1;
    return state;
}

static int compare(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    static uint64_t slices[MAX_SLICES];
    size_t count = 0;
    volatile uint64_t state = 1;
    uint64_t time = read_clock(CLOCK_MONOTONIC);
    uint64_t deadline = time + (uint64_t)(strtod(argv[1], NULL) * 1e9);
    do {
        state = work(DEPTH, state);
        slices[count] = read_clock(CLOCK_MONOTONIC) - time;
        time += slices[count++];
    } while (time < deadline && count < MAX_SLICES);
    qsort(slices, count, sizeof *slices, compare);
    printf("%" PRIu64 " %" PRIu64 "\n", slices[count / 2], read_clock(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
