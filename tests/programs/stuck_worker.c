/* Has 200 workers that wait for a job, one that is stuck on a lock, and a main thread that runs. It
 * prints "ready" once all have started, and goes on until it is killed. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { IDLE_WORKERS = 200, STACK_SIZE = 256 << 10 };

static pthread_mutex_t orders = PTHREAD_MUTEX_INITIALIZER, queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
static atomic_int arrived;
static volatile int sink;

static __attribute__((noinline)) void take_job(void) {
    pthread_mutex_lock(&queue);
    arrived++;
    for (;;)
        pthread_cond_wait(&has_job, &queue);
}

static __attribute__((noinline)) void save_order(void) {
    pthread_setname_np(pthread_self(), "unlucky");
    arrived++;
    pthread_mutex_lock(&orders);
    sink++;
}

static void *work(void *is_unlucky) {
    if (is_unlucky)
        save_order();
    else
        take_job();
    sink++;
    return NULL;
}

int main(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_mutex_lock(&orders);
    for (int i = 0; i <= IDLE_WORKERS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, work, i == IDLE_WORKERS / 2 ? &orders : NULL) != 0)
            return 1;
    }
    while (arrived <= IDLE_WORKERS)
        sched_yield();
    puts("ready");
    fflush(stdout);
    for (;;)
        sink++;
}
