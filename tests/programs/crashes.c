/* Crashes in the way that its argument names. Every stack runs through outer() and main(). */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

enum { ALTERNATE_STACK_SIZE = 1 << 17, UNTOUCHED_SIZE = 1 << 30 };

/* Counting after each call keeps it from becoming a jump. */
static volatile int count;
static int *volatile nowhere = (int *)16;
static void (*volatile null_function)(void);
static volatile size_t sixteen = 16;

static FRAME void fault(void) {
    *nowhere = 1;
}

static FRAME int compare(const void *a, const void *b) {
    fault();
    return *(const int *)a - *(const int *)b;
}

static FRAME void sort(void) {
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare);
    count++;
}

static FRAME void copy(void) {
    memcpy(nowhere, "sixteen bytes...", sixteen);
    count++;
}

static FRAME void give_up(void) {
    abort();
}

static FRAME void call_null(void) {
    null_function();
    count++;
}

static FRAME void handler(int signal) {
    count += signal;
    abort();
}

static FRAME void outer_handler(int signal) {
    fault();
    count += signal;
}

static void handle(int signal, void (*function)(int), int flags) {
    static char alternate[ALTERNATE_STACK_SIZE];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(signal, &(struct sigaction){.sa_handler = function, .sa_flags = flags}, NULL);
}

static FRAME void recurse(void) { /* NOLINT(misc-no-recursion): overflows the stack on purpose */
    volatile char padding[200];
    padding[0] = 1;
    if (count >= 0)
        recurse();
    count += padding[0];
}

static FRAME void fault_in_coroutine(void) {
    static char stack[ALTERNATE_STACK_SIZE];
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&context, sort, 0);
    setcontext(&context);
}

static FRAME void *idle(void *barrier) {
    pthread_barrier_wait(barrier);
    while (count >= 0)
        pause();
    return NULL;
}

static FRAME void start_idle_thread(void) {
    static pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, idle, &barrier);
    pthread_barrier_wait(&barrier);
    usleep(50000); /* qemu-user writes a core without stopping the threads that run */
}

/* Each mapping has one page that was written to, so a core has all of it, but as a hole. */
static void reserve_gigabytes(void) {
    for (int i = 0; i < 3; i++) {
        char *block = mmap(NULL, UNTOUCHED_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (block != MAP_FAILED)
            block[0] = 1;
    }
}

static FRAME void outer(const char *how) {
    if (strstr(how, "thread"))
        start_idle_thread();
    if (strstr(how, "large"))
        reserve_gigabytes();
    if (strstr(how, "handler"))
        handle(SIGSEGV, handler, strstr(how, "alternate") ? SA_ONSTACK | SA_SIGINFO : 0);

    if (strstr(how, "nested")) {
        handle(SIGUSR1, outer_handler, 0);
        raise(SIGUSR1);
    } else if (strstr(how, "sort")) {
        sort();
    } else if (strstr(how, "copy")) {
        copy();
    } else if (strstr(how, "abort")) {
        give_up();
    } else if (strstr(how, "null")) {
        call_null();
    } else if (strstr(how, "coroutine")) {
        fault_in_coroutine();
    } else if (strstr(how, "overflow")) {
        recurse();
    } else {
        fault();
    }
    count++;
}

int main(int argc, char **argv) {
    outer(argc > 1 ? argv[1] : "");
    return count;
}
