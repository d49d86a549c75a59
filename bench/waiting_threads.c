/* Starts 99 threads with the usual stacks, which wait at different depths, and says so. When its
 * input ends, it crashes. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { THREAD_COUNT = 100, DEPTHS = 32, FRAME_SIZE = 256 };

static pthread_barrier_t barrier;
static int *volatile nowhere;

/* NOLINTNEXTLINE(misc-no-recursion): it makes the frames */
static __attribute__((noinline)) void *wait_below(void *depth) {
    void *volatile frame[FRAME_SIZE / sizeof depth] = {depth};
    if (depth) {
        wait_below((void *)((uintptr_t)depth - 1));
    } else {
        pthread_barrier_wait(&barrier);
        while (!nowhere)
            pause();
    }
    return frame[0];
}

int main(void) {
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT);
    for (uintptr_t i = 1; i < THREAD_COUNT; i++)
        if (pthread_create(&(pthread_t){0}, NULL, wait_below, (void *)(i % DEPTHS)) != 0)
            return 1;
    pthread_barrier_wait(&barrier);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return *nowhere;
}
