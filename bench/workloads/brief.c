/* Works for BRIEF_MS of CPU time. Each value of VARIANT makes another binary. */
#include <time.h>

#ifndef VARIANT
#define VARIANT 0
#endif

enum { BRIEF_MS = 10 };

static volatile unsigned sink;

static __attribute__((noinline)) void work(void) {
    for (unsigned i = 0; i < 20000; i++)
        sink += i ^ VARIANT;
}

int main(void) {
    while (clock() < BRIEF_MS * CLOCKS_PER_SEC / 1000)
        work();
    return 0;
}
