/* Waits in the way that its argument names until its input ends, then prints how many SIGRTMIN it
 * has had. Prints "ready" first. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for pthread_setname_np */
#endif
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

enum { ALTERNATE_STACK_SIZE = 1 << 17, SMALL_STACK_SIZE = 1 << 16, CROWD_SIZE = 200 };

/* Counting after each call keeps it from becoming a jump. */
static volatile int count;
static atomic_int signal_count;

static FRAME void await_end_of_input(void) {
    char byte = 0;
    if (write(STDOUT_FILENO, "ready\n", 6) == 6)
        while (read(STDIN_FILENO, &byte, 1) != 0)
            count++;
    dprintf(STDOUT_FILENO, "%d\n", signal_count);
    _exit(0);
}

static void count_signal(int signal) {
    signal_count += signal > 0;
}

static void become_cat(int signal) {
    execl("/bin/cat", "cat", NULL);
    _exit(signal);
}

static FRAME void handler(int signal) {
    count += signal;
    await_end_of_input();
}

static FRAME void *spin(void *unused) {
    while (count >= 0)
        count = 0;
    return unused;
}

static FRAME void *survive(void *unused) {
    await_end_of_input();
    return unused;
}

static void *end_at_once(void *unused) {
    return unused;
}

static FRAME void *churn(void *unused) {
    for (pthread_t thread; pthread_create(&thread, NULL, end_at_once, NULL) == 0;)
        pthread_join(thread, NULL);
    return unused;
}

static FRAME void *idle(void *barrier) {
    pthread_barrier_wait(barrier);
    while (count >= 0)
        pause();
    return NULL;
}

/* Their stacks are all in one mapping. */
static void start_crowd(void) {
    static char stacks[CROWD_SIZE][SMALL_STACK_SIZE];
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CROWD_SIZE + 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    for (size_t i = 0; i < CROWD_SIZE; i++) {
        pthread_t thread;
        pthread_attr_setstack(&attributes, stacks[i], SMALL_STACK_SIZE);
        pthread_create(&thread, &attributes, idle, &barrier);
    }
    pthread_barrier_wait(&barrier);
}

/* Nothing but a fatal signal wakes the parent of a vfork. */
static FRAME void await_child(void) {
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork): as above
     */
    if (vfork() == 0)
        await_end_of_input();
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    count++;
}

static FRAME void outer(const char *how) {
    static char alternate[ALTERNATE_STACK_SIZE];
    pthread_t thread;
    if (strcmp(how, "spin") == 0 || strcmp(how, "churn") == 0) {
        pthread_create(&thread, NULL, how[0] == 's' ? spin : churn, NULL);
        pthread_setname_np(thread, "worker) R 1");
    } else if (strcmp(how, "orphan") == 0) {
        pthread_create(&thread, NULL, survive, NULL);
        pthread_exit(NULL);
    } else if (strcmp(how, "alternate") == 0) {
        sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
                  NULL);
        raise(SIGUSR1);
    } else if (strcmp(how, "crowd") == 0) {
        start_crowd();
    } else if (strcmp(how, "exec") == 0) {
        signal(SIGUSR2, become_cat);
    } else if (strcmp(how, "vfork") == 0) {
        await_child();
        return;
    }
    if (count >= 0)
        await_end_of_input();
    count++;
}

int main(int argc, char **argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGRTMIN, count_signal);
    outer(argv[argc - 1]);
    return count < 0;
}
