/* Crashes in the way that its argument names. */
#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define WAY(name) __attribute__((noinline)) static void name(void)

static volatile uintptr_t null = 0, wild = 0x12345670,
                          non_canonical = (uintptr_t)0xdeadbeefdeadbee0;
static volatile int zero = 0, minus_one = -1, smallest = INT_MIN, count;
static const int constant = 1;
static char data[16];

WAY(assertion) {
    assert(count == 1 && "the level is loaded");
}

WAY(double_free) {
    uint8_t *volatile block = malloc(40);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
}

WAY(use_after_free) {
    uint8_t *volatile block = malloc(40);
    free(block);
    count = block[1]; /* NOLINT(clang-analyzer-unix.Malloc) */
}

WAY(smash) {
    uint8_t buffer[8];
    uint8_t *volatile hidden = buffer;
    memset(hidden, 'x', 64 + (size_t)count);
    count = hidden[0];
}

WAY(fortified) {
    memset(data, 'x', 64 + (size_t)count);
}

WAY(plain_abort) {
    abort();
}

WAY(null_read) {
    count = ((int *)null)[4];
}

WAY(null_write) {
    ((int *)null)[4] = 1;
}

WAY(wild_read) {
    count = *(int *)wild;
}

WAY(wild_write) {
    *(int *)wild = 1;
}

WAY(non_canonical_read) {
    count = *(int *)non_canonical;
}

WAY(constant_write) {
    *(volatile int *)(uintptr_t)&constant = 2;
}

WAY(null_call) {
    ((void (*)(void))null)();
    count++;
}

WAY(wild_call) {
    ((void (*)(void))wild)();
    count++;
}

WAY(non_canonical_call) {
    ((void (*)(void))non_canonical)();
    count++;
}

WAY(data_call) {
    ((void (*)(void))(uintptr_t)data)();
    count++;
}

WAY(misaligned) {
    typedef int vector __attribute__((vector_size(16)));
    static vector vectors[2];
    *(volatile vector *)((uintptr_t)vectors + 4 + null) = (vector){1, 2, 3, 4};
}

/* NOLINTNEXTLINE(misc-no-recursion) */
WAY(overflow) {
    volatile uint8_t local[100];
    local[count] = 1;
    if (count == 0)
        overflow();
    count = local[0];
}

WAY(large_frame) {
    volatile char local[64 << 20];
    for (size_t i = 0; i < sizeof local; i += 4096)
        local[i] = 1;
}

/* Runs off the other end of the stack. */
WAY(overrun) {
    uint8_t local[1] = {0};
    for (volatile uint8_t *volatile at = local;; at += 4096)
        count += *at; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
}

static void *overflow_in_thread(void *unused) {
    overflow();
    return unused;
}

WAY(thread_overflow) {
    pthread_t thread;
    pthread_create(&thread, NULL, overflow_in_thread, NULL);
    pthread_join(thread, NULL);
}

static void abort_on_signal(int number) {
    (void)number;
    abort();
}

static void raise_again(int number) {
    raise(number);
}

static void handle(int number, void (*handler)(int), int flags) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

WAY(handled_write) {
    handle(SIGSEGV, abort_on_signal, 0);
    wild_write();
}

WAY(handled_overflow) {
    handle(SIGSEGV, abort_on_signal, SA_ONSTACK | SA_SIGINFO);
    overflow();
}

WAY(unhandleable_overflow) {
    handle(SIGSEGV, abort_on_signal, 0);
    overflow();
}

WAY(raised_again) {
    handle(SIGSEGV, raise_again, (int)SA_RESETHAND);
    null_write();
}

WAY(handled_alarm) {
    handle(SIGALRM, abort_on_signal, 0);
    ualarm(1000, 0);
    for (;;)
        count++;
}

WAY(raised) {
    raise(SIGSEGV);
}

WAY(sent) {
    pid_t sender = fork();
    if (sender == 0) {
        FILE *file = fopen("sender", "w");
        fprintf(file, "%d", getpid());
        fclose(file);
        _exit(kill(getppid(), SIGSEGV));
    }
    for (;;)
        pause();
}

WAY(division) {
    count = 7 / zero;
}

WAY(division_overflow) {
    count = smallest / minus_one;
}

WAY(trap) {
    __builtin_trap();
}

WAY(past_file) {
    FILE *file = fopen("short.dat", "w+");
    uint8_t *pages = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fileno(file), 0);
    count = pages[8];
}

/* Spelled out, since musl comes without the kernel's headers. */
WAY(forbidden_call) {
    enum { LOAD_NUMBER = 0x20, JUMP_IF_EQUAL = 0x15, RETURN = 6, TRAP = 0x30000, FILTER = 2 };
    struct {
        uint16_t code;
        uint8_t if_true, if_false;
        uint32_t value;
    } steps[] = {{LOAD_NUMBER, 0, 0, 0},
                 {JUMP_IF_EQUAL, 0, 1, SYS_chdir},
                 {RETURN, 0, 0, TRAP},
                 {RETURN, 0, 0, 0x7fff0000}};
    struct {
        unsigned short count;
        void *steps;
    } filter = {4, steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, FILTER, &filter);
    count = chdir(".");
}

#ifdef __GLIBC__ /* musl has no swapcontext */
static ucontext_t scheduler, coroutine;

static void yield(void) {
    swapcontext(&coroutine, &scheduler);
}

/* A coroutine is resumed after its stack, which lay just below other memory, has been unmapped. */
WAY(freed_stack) {
    enum { SIZE = 1 << 16 };
    char *stack =
        mmap(NULL, 2 * (size_t)SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack[SIZE] = 1;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
    makecontext(&coroutine, yield, 0);
    swapcontext(&scheduler, &coroutine);
    munmap(stack, SIZE);
    swapcontext(&scheduler, &coroutine);
}
#endif

#define ROW(name)                                                                                  \
    { #name, name }

static const struct {
    const char *name;
    void (*crash)(void);
} ways[] = {
    ROW(assertion),
    ROW(double_free),
    ROW(use_after_free),
    ROW(smash),
    ROW(fortified),
    ROW(plain_abort),
    ROW(null_read),
    ROW(null_write),
    ROW(wild_read),
    ROW(wild_write),
    ROW(non_canonical_read),
    ROW(constant_write),
    ROW(null_call),
    ROW(wild_call),
    ROW(non_canonical_call),
    ROW(data_call),
    ROW(misaligned),
    ROW(overflow),
    ROW(large_frame),
    ROW(overrun),
#ifdef __GLIBC__
    ROW(freed_stack),
#endif
    ROW(thread_overflow),
    ROW(handled_write),
    ROW(handled_overflow),
    ROW(unhandleable_overflow),
    ROW(raised_again),
    ROW(handled_alarm),
    ROW(raised),
    ROW(sent),
    ROW(division),
    ROW(division_overflow),
    ROW(trap),
    ROW(past_file),
    ROW(forbidden_call),
};

int main(int argc, char **argv) {
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++)
        if (strcmp(argv[argc - 1], ways[i].name) == 0)
            ways[i].crash();
    return 2;
}
