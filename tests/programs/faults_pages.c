/* Causes 30,000 page faults quickly and 1,000 slowly, so that perf's period changes widely. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sys/mman.h>

enum { PAGE = 4096 };

static inline __attribute__((always_inline)) void touch(long pages, int pause) {
    volatile char *memory =
        mmap(0, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * PAGE, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++) {
        memory[i * PAGE] = 1;
        for (volatile int k = 0; k < pause; k++)
            ;
    }
}

__attribute__((noinline)) void burst(void) {
    touch(30000, 1000);
}

__attribute__((noinline)) void trickle(void) {
    touch(1000, 100000);
}

int main(void) {
    trickle();
    burst();
    return 0;
}
