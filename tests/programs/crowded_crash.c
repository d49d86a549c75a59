/* `crowded_crash WAY [COUNT]` crashes while other threads do things that make them hard to stop.
 * With LINKED it installs the handler itself, with a folder and limit from its last arguments. */
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef LINKED
#include <unspool/self.h>
#endif

#define APART __attribute__((noinline, used))

static int *volatile nowhere;
static _Thread_local volatile int steps; /* counted after calls, so that none is a tail call */
static sem_t started;
static pthread_barrier_t barrier;

static void announce(const char *name) {
    pthread_setname_np(pthread_self(), name);
    sem_post(&started);
}

/* It ends the process if it is ever woken. */
APART void rest(const char *name) {
    announce(name);
    pause();
    _exit(1);
}

APART void *sleeper(void *unused) {
    rest("sleeper");
    return unused;
}

APART void *spinner(void *unused) {
    announce("spinner");
    while (steps >= 0)
        steps ^= 1;
    return unused;
}

APART void *blocker(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    rest("blocker");
    return unused;
}

/* It blocks even the signals that the C library reserves. */
APART void *deaf(void *unused) {
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(long long){-1}, NULL, sizeof(long long));
    rest("deaf");
    return unused;
}

APART void on_signal(int number) {
    rest("handling");
    steps += number;
}

APART void *handling(void *unused) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    steps++;
    return unused;
}

APART void fault(void) {
    *nowhere = 1;
}

APART void *racer(void *unused) {
    announce("racer");
    pthread_barrier_wait(&barrier);
    fault();
    steps++;
    return unused;
}

#ifdef LINKED
APART void *annotator(void *unused) {
    char values[2][301] = {{0}};
    memset(values[0], 'a', 300);
    memset(values[1], 'b', 300);
    usp_crash_annotate("busy", values[0], NULL);
    announce("annotator");
    while (steps >= 0)
        usp_crash_annotate("busy", values[steps ^= 1], NULL);
    return unused;
}
#endif

/* It writes over the environment and the auxiliary vector, up to the stack's top. */
APART void overrun(void) {
    for (volatile char *at = __builtin_frame_address(0); steps >= 0; at++)
        *at = 'A';
}

static void start(void *(*routine)(void *), long count) {
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, routine, NULL) != 0)
            exit(2);
        sem_wait(&started);
    }
}

#ifdef LINKED
/* Each child may be forked while the annotator is in the middle of a change. */
static void annotate_in_children(void) {
    for (int i = 0; i < 20; i++) {
        int status = 0;
        if (fork() == 0) {
            alarm(60);
            _exit(usp_crash_annotate("child", "yes", NULL) != USP_OK);
        }
        if (wait(&status) < 0 || status != 0)
            exit(2);
    }
}

static void install(const char *folder) {
    usp_crash_options options = {.size = sizeof options, .dump_folder = folder, .version = "2.5"};
    if (usp_crash_handler_install_with(&options, NULL) != USP_OK || chdir("/") != 0 ||
        usp_crash_annotate("a=b", "", NULL) != USP_E_ARG)
        exit(2);
    usp_crash_annotate("level", "cellar", NULL);
    usp_crash_annotate("removed", "soon", NULL);
    usp_crash_annotate("level", "castle\n\xc3\xa9", NULL);
    usp_crash_annotate("removed", NULL, NULL);
    start(annotator, 1);
}
#endif

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    sem_init(&started, 0, 0);
#ifdef LINKED
    install(argv[argc - 1]);
    if (strcmp(way, "fork") == 0)
        annotate_in_children();
#endif
    if (strcmp(way, "race") == 0) {
        pthread_barrier_init(&barrier, NULL, 4);
        start(racer, 4);
        pause();
    } else if (strcmp(way, "mixed") == 0) {
        start(sleeper, 2);
        start(spinner, 1);
        start(blocker, 1);
        start(handling, 1);
    } else if (strcmp(way, "deaf") == 0) {
        start(deaf, 1);
    } else if (strcmp(way, "overrun") == 0) {
        overrun();
    } else if (strcmp(way, "wait") == 0) {
        start(sleeper, strtol(argv[2], NULL, 10));
        puts("ready");
        fflush(stdout);
        getchar();
    }
    assert(strcmp(way, "assert") != 0);
    fault();
    return steps;
}
