/* Crashes in the way that its first argument names. With LINKED it installs the handler itself.
 * Each line that a trace should show ends in a comment that names it. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef LINKED
#include <unspool/self.h>
#endif

#define APART __attribute__((noinline, used))

static int *volatile nowhere;
static void (*volatile pointer)(void);
static volatile int steps; /* counted after each call, so that none is a tail call */
static const char *argument;

static inline __attribute__((always_inline)) void store(void) {
    *nowhere = 1; /* store */
}

APART void fault(void) {
    store(); /* fault */
    steps++;
}

APART void call_null(void) {
    pointer(); /* call_null */
    steps++;
}

APART void call_data(void) {
    pointer = (void (*)(void))(uintptr_t)calloc(1, 64);
    pointer(); /* call_data */
    steps++;
}

APART void give_up(void) {
    abort(); /* give_up */
}

APART void trap(void) {
    raise(SIGTRAP); /* trap */
    steps++;
}

APART void recurse(void) { /* NOLINT(misc-no-recursion): it is meant to overflow */
    volatile char room[200];
    room[0] = 1;
    if (steps >= 0)
        recurse(); /* recurse */
    steps += room[0];
}

APART void *run_recursion(void *unused) {
#ifdef LINKED
    usp_crash_handler_prepare_thread(NULL);
#endif
    recurse(); /* run_recursion */
    return unused;
}

static void run_in_threads(void *(*routine)(void *), int count) {
    pthread_t threads[2];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, routine, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void overflow_thread(void) {
    run_in_threads(run_recursion, 1);
}

static pthread_barrier_t barrier;

APART void *race(void *unused) {
    pthread_barrier_wait(&barrier);
    fault(); /* race */
    return unused;
}

static void two_threads(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    run_in_threads(race, 2);
}

static void *idle(void *unused) {
    return unused;
}

/* glibc locks its heap once there has been a second thread, and follows a free block's links. */
APART void spoil_heap(void) {
    run_in_threads(idle, 1);
    void *volatile *volatile block = malloc(5000);
    void *volatile keeper = malloc(5000); /* so that the block is not the last */
    free((void *)block);
    block[0] = block[1] = (void *)16; /* NOLINT(clang-analyzer-unix.Malloc): the fault under test */
    void *volatile next = malloc(6000); /* spoil_heap */
    free(next);
    free(keeper);
}

APART void on_signal(int number) {
    fault(); /* on_signal */
    steps += number;
}

APART void in_handler(void) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1); /* in_handler */
    steps++;
}

APART void in_library(void) {
#ifndef STATIC
    void *library = dlopen(argument, RTLD_NOW);
    void (*call_back)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "call_back");
    if (chdir("/") == 0)
        call_back(fault); /* in_library */
#endif
    steps++;
}

APART void in_removed_library(void) {
#ifndef STATIC
    void *library = dlopen(argument, RTLD_NOW);
    void (*call_back)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "call_back");
    if (unlink(argument) == 0)
        call_back(fault);
#endif
    steps++;
}

/* The link to the program goes a little after the main thread has ended. */
APART void *outlive_main(void *unused) {
    while (access("/proc/self/exe", F_OK) == 0)
        usleep(1000);
    fault();
    steps++;
    return unused;
}

static void end_main_thread(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, outlive_main, NULL) == 0)
        pthread_exit(NULL);
}

APART void smash(void) {
    volatile uintptr_t words[2];
    volatile uintptr_t *volatile at = words;
    for (int i = 0; i < 64; i++)
        at[i] = (uintptr_t)0x4141414141414141;
    fault(); /* smash */
    steps++;
}

/* Hardly more than the kernel's own frame needs. */
static void on_small_stack(void) {
    size_t size = getauxval(AT_MINSIGSTKSZ) + 2048;
    char *guard =
        mmap(NULL, 4096 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guard, 4096, PROT_NONE);
    if (sigaltstack(&(stack_t){.ss_sp = guard + 4096, .ss_size = size}, NULL) == 0)
        fault();
    steps++;
}

static void on_fault_before(int number, siginfo_t *info, void *context) {
    (void)context;
    _exit(number == SIGSEGV && info->si_code == SEGV_MAPERR && !info->si_addr ? 42 : 1);
}

static void without_descriptors(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
    fault();
    steps++;
}

static void ignoring_children(void) {
    signal(SIGCHLD, SIG_IGN);
    fault();
    steps++;
}

static void removed(void) {
    unlink(argument);
    fault();
    steps++;
}

/* No crash, but something to profile. */
static void spin(void) {
    while (steps < 20000000)
        steps++;
}

static const struct {
    const char *name;
    void (*run)(void);
} ways[] = {
    {"spin", spin},
    {"fault", fault},
    {"chained", fault},
    {"null", call_null},
    {"data", call_data},
    {"abort", give_up},
    {"trap", trap},
    {"overflow", recurse},
    {"overflow_thread", overflow_thread},
    {"two_threads", two_threads},
    {"malloc", spoil_heap},
    {"handler", in_handler},
    {"library", in_library},
    {"removed_library", in_removed_library},
    {"orphan", end_main_thread},
    {"smash", smash},
    {"small_stack", on_small_stack},
    {"no_descriptors", without_descriptors},
    {"no_children", ignoring_children},
    {"removed", removed},
};

int main(int argc, char **argv) {
    argument = argv[argc - 1];
    if (strcmp(argv[1], "chained") == 0)
        sigaction(SIGSEGV,
                  &(struct sigaction){.sa_sigaction = on_fault_before, .sa_flags = SA_SIGINFO},
                  NULL);
#ifdef LINKED
    if (usp_crash_handler_install(NULL) != USP_OK || usp_crash_handler_install(NULL) != USP_OK)
        return 1;
#endif
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run(); /* main */
    return 0;
}
