/* Starts 3,000 threads that wait at different depths, then traps, for a debugger to dump. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

enum {
    THREAD_COUNT = 3000,
    STACK_SIZE = 1 << 16,
    DEPTHS = 8,
};

static pthread_barrier_t barrier;
static volatile int count;

/* NOLINTNEXTLINE(misc-no-recursion): it makes the frames */
static __attribute__((noinline)) void *descend(void *depth) {
    if (depth) {
        descend((void *)((uintptr_t)depth - 1));
    } else {
        pthread_barrier_wait(&barrier);
        while (count == 0)
            pause();
    }
    count++;
    return NULL;
}

int main(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT);
    for (uintptr_t i = 1; i < THREAD_COUNT; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, descend, (void *)(i % DEPTHS)) != 0)
            return 1;
    }
    pthread_barrier_wait(&barrier);
    __builtin_trap();
}
