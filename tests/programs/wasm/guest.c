/* guest MODE [COUNT [SHARE]]: work whose profile is known. Tests find lines by the comments on
 * them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static volatile unsigned sink;
static void *volatile kept;
static unsigned share = 1000000;

static inline __attribute__((always_inline)) void churn(unsigned count) {
    unsigned x = sink;
    /* clang-format off */
    for (unsigned i = 0; i < count; i++) x = (x ^ x >> 7) * 2654435761U + i; /* line: churn */
    /* clang-format on */
    sink = x;
}

KEEP static void heavy(void) {
    churn(3 * share); /* line: heavy */
}

KEEP static void light(void) {
    churn(share); /* line: light */
}

KEEP static void split(int rounds) {
    for (int i = 0; i < rounds; i++) {
        heavy(); /* line: calls heavy */
        light(); /* line: calls light */
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): depth is the point */
KEEP static void descend(int depth) {
    if (depth > 0)
        descend(depth - 1);
    else
        split(8);
    sink++;
}

KEEP static void doze(void) {
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    sink++;
}

KEEP static void keep_small(void) {
    kept = malloc(100);
}

KEEP static void drop_large(void) {
    kept = calloc(30, 100);
    free(kept);
}

KEEP static void regrow(void) {
    kept = malloc(10);
    kept = realloc(kept, 500);
}

KEEP static void align(void) {
    void *block = NULL;
    sink += (unsigned)posix_memalign(&block, 64, 200);
    kept = block;
    free(kept);
    kept = aligned_alloc(64, 128);
}

KEEP static void allocate(int rounds) {
    for (int i = 0; i < rounds; i++) {
        keep_small();
        drop_large();
        regrow();
        align();
    }
}

static inline __attribute__((always_inline)) void check(int value) {
    if (value > 0)
        sink = *(volatile unsigned *)0xfffffff0; /* line: trap */
}

KEEP static void crash(int value) {
    check(value); /* line: calls check */
    sink++;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;
    if (argc > 3)
        share = (unsigned)strtol(argv[3], NULL, 10);
    puts("started");
    fflush(stdout);
    if (strcmp(mode, "split") == 0)
        split(count); /* line: calls split */
    if (strcmp(mode, "descend") == 0)
        descend(count);
    if (strcmp(mode, "allocate") == 0)
        allocate(count);
    if (strcmp(mode, "crash") == 0)
        crash(count); /* line: calls crash */
    for (int i = 0; strcmp(mode, "serve") == 0 && i < count; i++) {
        allocate(20);
        split(1);
        doze();
    }
    printf("%s gave %u\n", mode, sink);
    return 7;
}
