/* Waits in known ways, and prints how long each caller has waited by its own clock. */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

enum { US_IN_A_SECOND = 1000 * 1000, WORKER_STACK_SIZE = 128 << 10 };

static volatile unsigned sink;

static long now_us(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (long)(time.tv_sec % 1000) * US_IN_A_SECOND + time.tv_nsec / 1000;
}

static long us_since(clockid_t clock, long start) {
    long cycle = 1000L * US_IN_A_SECOND;
    return (now_us(clock) - start + cycle) % cycle;
}

static void sleep_us(long duration) {
    nanosleep(&(struct timespec){duration / US_IN_A_SECOND, duration % US_IN_A_SECOND * 1000},
              NULL);
}

/* One way to wait. A partner thread, if there is one, ends each wait after the time asked for. */
typedef struct way {
    const char *name;
    void (*prepare)(struct way *way);
    void (*wait)(struct way *way);
    void (*end)(struct way *way);
    long rounds, unit_us, asked_us, long_us, short_us;
    sem_t asked, prepared;
    pthread_mutex_t mutex;
    int pipe[2];
} way;

static void do_nothing(way *w) {
    (void)w;
}

static void lock(way *w) {
    pthread_mutex_lock(&w->mutex);
}

static void unlock(way *w) {
    pthread_mutex_unlock(&w->mutex);
}

KEPT static void on_mutex(way *w) {
    lock(w);
    unlock(w);
    sink++;
}

KEPT static void on_pipe(way *w) {
    char byte = 0;
    sink += (unsigned)read(w->pipe[0], &byte, 1);
}

static void fill_pipe(way *w) {
    sink += (unsigned)write(w->pipe[1], "", 1);
}

KEPT static void on_sleep(way *w) {
    sleep_us(w->asked_us);
    sink++;
}

static void *be_partner(void *argument) {
    way *w = argument;
    for (long i = 0; i < 2 * w->rounds; i++) {
        sem_wait(&w->asked);
        long duration = w->asked_us;
        w->prepare(w);
        sem_post(&w->prepared);
        sleep_us(duration);
        w->end(w);
    }
    return NULL;
}

static void ask(way *w, long duration) {
    w->asked_us = duration;
    sem_post(&w->asked);
    sem_wait(&w->prepared);
}

/* The two callers have frames of one size, so only their return addresses tell them apart. */
KEPT static void long_caller(way *w) {
    long start = now_us(CLOCK_MONOTONIC);
    w->wait(w);
    w->long_us += us_since(CLOCK_MONOTONIC, start);
}

KEPT static void short_caller(way *w) {
    long start = now_us(CLOCK_MONOTONIC);
    w->wait(w);
    w->short_us += us_since(CLOCK_MONOTONIC, start);
}

KEPT static void *take_turns(void *argument) {
    way *w = argument;
    pthread_t partner;
    pthread_create(&partner, NULL, be_partner, w);
    for (long i = 0; i < w->rounds; i++) {
        ask(w, 3 * w->unit_us);
        long_caller(w);
        ask(w, w->unit_us);
        short_caller(w);
    }
    pthread_join(partner, NULL);
    printf("%s %ld %ld\n", w->name, w->long_us, w->short_us);
    return NULL;
}

static int three_to_one(long rounds, long unit_us) {
    way ways[] = {{.name = "on_mutex", .prepare = lock, .wait = on_mutex, .end = unlock},
                  {.name = "on_pipe", .prepare = do_nothing, .wait = on_pipe, .end = fill_pipe},
                  {.name = "on_sleep", .prepare = do_nothing, .wait = on_sleep, .end = do_nothing}};
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++) {
        ways[i].rounds = rounds;
        ways[i].unit_us = unit_us;
        if (sem_init(&ways[i].asked, 0, 0) || sem_init(&ways[i].prepared, 0, 0) ||
            pthread_mutex_init(&ways[i].mutex, NULL) || pipe(ways[i].pipe) ||
            pthread_create(&threads[i], NULL, take_turns, &ways[i]))
            return 1;
    }
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

KEPT static void compute(void *duration_us) {
    long start = now_us(CLOCK_THREAD_CPUTIME_ID);
    while (us_since(CLOCK_THREAD_CPUTIME_ID, start) < *(long *)duration_us)
        for (int i = 0; i < 100000; i++)
            sink++;
}

static pthread_barrier_t all_started;

KEPT static void only_compute(void *duration_us) {
    compute(duration_us);
    sink++;
}

/* A first page fault could have to wait while another thread is being given its stack. */
static void *join_crowd(void *duration_us) {
    compute(&(long){1});
    pthread_barrier_wait(&all_started);
    only_compute(duration_us);
    return NULL;
}

/* Four threads share one CPU, so each is preempted for most of its time. */
static int crowd(long duration_us) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_barrier_init(&all_started, NULL, 4);
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, join_crowd, &duration_us);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static sem_t job, job_done;

KEPT static void get_stuck(void) {
    long start = now_us(CLOCK_MONOTONIC);
    sink += (unsigned)poll(NULL, 0, 400);
    printf("get_stuck %ld\n", us_since(CLOCK_MONOTONIC, start));
}

KEPT static void *be_idle(void *unused) {
    for (;;) {
        sem_wait(&job);
        get_stuck();
        sem_post(&job_done);
    }
    return unused;
}

KEPT static void await_orders(void) {
    for (int order = 0; (order = getchar()) != EOF;) {
        if (order == 'j' && sem_post(&job) == 0)
            sem_wait(&job_done);
        if (order == 'c')
            compute(&(long){US_IN_A_SECOND / 4});
        fflush(stdout);
    }
}

/* Each "j" on standard input is a job for one of the workers, and each "c" one for main. */
static int keep_pool(long count) {
    pthread_attr_t small;
    if (sem_init(&job, 0, 0) || sem_init(&job_done, 0, 0) || pthread_attr_init(&small) ||
        pthread_attr_setstacksize(&small, WORKER_STACK_SIZE))
        return 1;
    pthread_t thread;
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, &small, be_idle, NULL))
            return 1;
    puts("ready");
    fflush(stdout);
    await_orders();
    return 0;
}

/* The array makes the function need its frame pointer, which only a stop can give. */
KEPT static void sleep_with_frame_pointer(long duration_us) {
    volatile char bytes[sink % 2 + 1];
    bytes[0] = 0;
    sleep_us(duration_us);
    sink += (unsigned)bytes[0];
}

KEPT static void on_socket(int socket) {
    char byte = 0;
    sink += (unsigned)recv(socket, &byte, 1, 0);
}

KEPT static void on_child(void) {
    sink += (unsigned)wait(NULL);
}

static int wait_in_many_calls(long duration_us) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        return 1;
    if (fork() == 0) {
        sleep_with_frame_pointer(duration_us);
        sink += (unsigned)write(sockets[1], "", 1);
        sleep_us(duration_us);
        _exit(0);
    }
    on_socket(sockets[0]);
    on_child();
    return 0;
}

int main(int argc, char **argv) {
    const char *mode = argc > 2 ? argv[1] : "";
    long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(mode, "split") == 0 && argc > 3)
        return three_to_one(number, strtol(argv[3], NULL, 10));
    if (strcmp(mode, "crowd") == 0)
        return crowd(number);
    if (strcmp(mode, "pool") == 0)
        return keep_pool(number);
    return strcmp(mode, "calls") == 0 ? wait_in_many_calls(number) : 2;
}
