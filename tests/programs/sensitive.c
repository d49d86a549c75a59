/* Does things that a sampler which stops threads could disturb, and prints what it saw. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { DEPTH = 30000, SIGNAL_COUNT = 20000, SPINNER_COUNT = 3 };

static volatile unsigned sink;
static volatile sig_atomic_t signals_seen;

static long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static SEPARATE void compute(long duration) {
    for (long started = milliseconds(); milliseconds() - started < duration;)
        for (int i = 0; i < 10000; i++)
            sink++;
}

static SEPARATE void rest(long duration) {
    nanosleep(&(struct timespec){.tv_nsec = duration * 1000000}, NULL);
    sink++;
}

/* The stack grows by an amount that only the frame pointer knows, so the thread must be stopped. */
static SEPARATE int wait_for_events(int poller, int timeout) {
    volatile char *room = __builtin_alloca(16 + sink % 16);
    room[0] = 0;
    struct epoll_event event;
    return (epoll_wait(poller, &event, 1, timeout) < 0 && errno == EINTR) + room[0];
}

static void count_signal(int number) {
    (void)number;
    signals_seen++;
}

/* Prints the failures with no signal, the time of a long wait, and whether a signal ends one. */
static SEPARATE void waits(void) {
    int poller = epoll_create1(0);
    int failures = 0;
    for (long started = milliseconds(); milliseconds() - started < 300;)
        failures += wait_for_events(poller, (int)(sink++ % 64 == 0));
    long started = milliseconds();
    failures += wait_for_events(poller, 200);
    long waited = milliseconds() - started;
    signal(SIGALRM, count_signal);
    ualarm(50000, 50000);
    printf("%d %ld %d\n", failures, waited, wait_for_events(poller, 10000));
}

static SEPARATE void signals(void) {
    signal(SIGUSR1, count_signal);
    for (int i = 0; i < SIGNAL_COUNT; i++)
        kill(getpid(), SIGUSR1);
    printf("%d\n", SIGNAL_COUNT - signals_seen);
}

/* NOLINTNEXTLINE(misc-no-recursion): a deep stack is the point */
static SEPARATE void recurse(int levels) {
    if (levels > 1)
        recurse(levels - 1);
    else
        compute(50);
    sink++;
}

static void *spin(void *unused) {
    for (;;)
        compute(1000);
    return unused;
}

static void *replace_program(void *arguments) {
    char **argv = arguments;
    char left[24];
    snprintf(left, sizeof left, "%ld", strtol(argv[2], NULL, 10) - 1);
    compute(2);
    execl(argv[0], argv[0], argv[1], left, NULL);
    return NULL;
}

/* A thread other than the first execs while all are busy, argv[2] times over. */
static void execs(char **argv) {
    if (strcmp(argv[2], "0") == 0)
        return;
    pthread_t thread;
    for (int i = 0; i < SPINNER_COUNT; i++)
        pthread_create(&thread, NULL, spin, NULL);
    pthread_create(&thread, NULL, replace_program, (void *)argv);
    spin(NULL);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "waits") == 0) {
        waits();
    } else if (strcmp(mode, "signals") == 0) {
        signals();
    } else if (strcmp(mode, "deep") == 0) {
        recurse(DEPTH);
    } else if (strcmp(mode, "execs") == 0) {
        execs(argv);
    } else {
        puts("ready");
        fflush(stdout);
        compute(200);
        rest(400);
        puts("done");
    }
    return 0;
}
