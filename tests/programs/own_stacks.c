/* Checks this process's own captures in the way that its first argument names, and exits with 0 if
 * they are right. The truth is a list that each function keeps of its own return address. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unspool/self.h>
#ifdef __GLIBC__
#include <execinfo.h>
#include <ucontext.h>
#endif

#define APART __attribute__((noinline, used))
#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))
#ifdef __arm__
#define RETURN_ADDRESS ((uintptr_t)__builtin_return_address(0) & ~(uintptr_t)1)
#else
#define RETURN_ADDRESS ((uintptr_t)__builtin_return_address(0))
#endif

enum { CAPACITY = 128, DEPTH = 24 };

static _Thread_local volatile uintptr_t truth[CAPACITY];
static _Thread_local volatile int depth;
static _Thread_local volatile int steps; /* counted after a call, so that it is no tail call */
static char **arguments;

typedef void action(void);

/* Frames of a fixed size, of a varying size and with a realigned stack. */
/* NOLINTBEGIN(misc-no-recursion) */
static void descend(int levels, action *act);

APART static void realigned(int levels, action *act) {
    _Alignas(64) volatile char room[64];
    volatile char *more = alloca((size_t)levels + 1);
    room[0] = more[0] = 1;
    truth[depth] = RETURN_ADDRESS;
    depth++;
    descend(levels, act);
    depth -= room[0];
}

APART static void descend(int levels, action *act) {
    truth[depth] = RETURN_ADDRESS;
    depth++;
    if (levels == 0)
        act();
    else if (levels % 5 == 0)
        realigned(levels - 1, act);
    else
        descend(levels - 1, act);
    depth--;
}
/* NOLINTEND(misc-no-recursion) */

/* Whether the frames hold the whole list, in one run. */
static bool holds_truth(const usp_frame *frames, size_t count) {
    for (size_t start = 0; start + (size_t)depth <= count; start++) {
        int same = 0;
        while (same < depth && frames[start + (size_t)same].pc == truth[depth - 1 - same])
            same++;
        if (same == depth)
            return true;
    }
    return false;
}

static size_t capture(const void *context, usp_frame *frames, usp_end *end) {
    size_t count = usp_capture(context, frames, sizeof *frames, CAPACITY, end);
    steps++;
    return count;
}

/* Whatever a frame's return address and frame pointer are changed to, usp_backtrace's short steps
 * must go where usp_capture's do. */
APART static void check_with_word(volatile uintptr_t *slot, uintptr_t word) {
    void *addresses[CAPACITY];
    usp_frame frames[CAPACITY];
    uintptr_t saved = *slot;
    *slot = word;
    size_t count = usp_capture(NULL, frames, sizeof *frames, CAPACITY, NULL);
    int listed = usp_backtrace(addresses, CAPACITY);
    *slot = saved;
    CHECK((size_t)listed == count);
    for (size_t i = 1; i < count; i++)
        CHECK(frames[i].pc == (uintptr_t)addresses[i]);
}

APART static void check_corrupt_frame(void) {
#if defined(__x86_64__) || defined(__i386__)
    uintptr_t *record = __builtin_frame_address(0);
    const uintptr_t words[] = {0,         8,         0xfff8,        UINTPTR_MAX - 7,
                               record[0], record[1], record[0] + 8, (uintptr_t)record - 64};
    for (size_t i = 0; i < 2 * sizeof words / sizeof *words; i++)
        check_with_word(record + i % 2, words[i / 2]);
#endif
    steps++;
}

APART static void check_here(void) {
    void *addresses[CAPACITY];
    usp_frame frames[CAPACITY];
    usp_end end = USP_END_NO_RULE;
    errno = EDOM;
    int count = usp_backtrace(addresses, CAPACITY);
    CHECK(usp_capture(NULL, frames, sizeof *frames, CAPACITY, &end) == (size_t)count);
    CHECK(errno == EDOM);
    CHECK(count > 2 && (uintptr_t)addresses[1] == RETURN_ADDRESS);
    CHECK(holds_truth(frames, (size_t)count));
    CHECK(end == USP_END_ROOT);
    for (int i = 1; i < count; i++)
        CHECK(frames[i].pc == (uintptr_t)addresses[i]);
#if defined(__GLIBC__) && !defined(__arm__) /* on arm it stops at the first code without a table   \
                                             */
    void *theirs[CAPACITY];
    CHECK(backtrace(theirs, CAPACITY) == count);
    CHECK(memcmp(theirs + 1, addresses + 1, ((size_t)count - 1) * sizeof *theirs) == 0);
#endif
    /* Rules are cached by now, so this walk takes the shortest steps. */
    for (int round = 0; round < 2; round++) {
        void *again[CAPACITY];
        CHECK(usp_backtrace(again, CAPACITY) == count);
        CHECK(memcmp(again + 1, addresses + 1, ((size_t)count - 1) * sizeof *again) == 0);
    }
    addresses[3] = NULL;
    CHECK(usp_backtrace(addresses, 3) == 3 && addresses[3] == NULL);
    CHECK(usp_backtrace(addresses, 0) == 0 && usp_backtrace(addresses, -1) == 0);
    CHECK(usp_capture(NULL, frames, sizeof *frames, 3, &end) == 3 && end == USP_END_DEPTH_LIMIT);
    usp_capture(NULL, frames, sizeof *frames, (size_t)count, &end);
    CHECK(end == USP_END_ROOT);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    usp_frame frames[CAPACITY];
    usp_end end = USP_END_NO_RULE;
    size_t count = capture(context, frames, &end);
    CHECK(end == USP_END_ROOT && holds_truth(frames, count) && frames[0].flags & USP_FRAME_EXACT);
    check_here();
    steps++;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_RESTART | flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

static void check_everywhere(void) {
    static _Thread_local char alternate[1 << 18];
    check_here();
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    handle(SIGUSR1, on_signal, 0);
    handle(SIGUSR2, on_signal, SA_ONSTACK);
    raise(SIGUSR1);
    raise(SIGUSR2);
    steps++;
}

static void *check_twice(void *unused) {
    descend(DEPTH, check_everywhere);
    descend(DEPTH, check_everywhere); /* with cached rules */
    return unused;
}

static void run_in_threads(void *(*routine)(void *), int count) {
    pthread_t threads[4];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, routine, NULL) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void check_plain(void) {
    check_twice(NULL);
    run_in_threads(check_twice, 2);
}

static void capture_quietly(void) {
    usp_frame frames[CAPACITY];
    for (int i = 0; i < 50; i++)
        CHECK(holds_truth(frames, capture(NULL, frames, NULL)));
}

static void *capture_often(void *unused) {
    descend(DEPTH, capture_quietly);
    return unused;
}

static void check_threads(void) {
    run_in_threads(capture_often, 4);
}

/* Walks from a real context with spoilt registers, over a stack of spoilt words. */
static void on_signal_spoil(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    enum { PAGE = 4096 };
    uintptr_t *page =
        mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t *guard = page + PAGE / sizeof *page;
    CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
    const uintptr_t wild[] = {0,
                              1,
                              UINTPTR_MAX,
                              UINTPTR_MAX - 7,
                              (uintptr_t)guard,
                              (uintptr_t)guard - 3,
                              (uintptr_t)(guard - 40),
                              truth[1],
                              truth[6],
                              (uintptr_t)&page,
                              (uintptr_t)descend + 9};
    unsigned seed = 1;
    int incomplete = 0;
    for (int round = 0; round < 600; round++) {
        ucontext_t copy;
        memcpy(&copy.uc_mcontext, &((ucontext_t *)context)->uc_mcontext, sizeof copy.uc_mcontext);
        uintptr_t *words = (uintptr_t *)&copy.uc_mcontext;
        size_t register_words = sizeof(void *) == 8 && sizeof copy.uc_mcontext > 300 ? 34 : 20;
        for (size_t i = 0; i < register_words; i++)
            if (rand_r(&seed) % 2)
                words[i] = wild[(size_t)rand_r(&seed) % (sizeof wild / sizeof *wild)];
        for (uintptr_t *at = guard - 40; at < guard; at++)
            *at = wild[(size_t)rand_r(&seed) % (sizeof wild / sizeof *wild)];
        usp_frame frames[CAPACITY];
        usp_end end = USP_END_ROOT;
        CHECK(capture(&copy, frames, &end) >= 1);
        incomplete += end != USP_END_ROOT;
    }
    CHECK(incomplete > 100);
}

static void raise_signal(void) {
    raise(SIGUSR1);
    steps++;
}

static void check_wild(void) {
    handle(SIGUSR1, on_signal_spoil, 0);
    descend(DEPTH, raise_signal);
}

#ifndef STATIC
static _Thread_local void (*call_back)(action *);

static void *open_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    call_back = (void (*)(action *))dlsym(library, "call_back");
    return library;
}

static void check_through_library(void) {
    call_back(check_here);
    call_back(check_here);
    steps++;
}

/* The libraries take each other's place, with other frames at the same addresses. */
static void check_reloading(void) {
    for (int i = 0; i < 4; i++) {
        void *library = open_library(arguments[2 + i % 2]);
        printf("%p\n", (void *)call_back);
        descend(3, check_through_library);
        dlclose(library);
    }
}

static atomic_int whole, incomplete, wrong;

static void on_tick(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    usp_frame frames[CAPACITY];
    usp_end end = USP_END_NO_RULE;
    size_t count = capture(whole % 2 ? context : NULL, frames, &end);
    if (end != USP_END_ROOT)
        incomplete++;
    else if (holds_truth(frames, count))
        whole++;
    else
        wrong++;
}

static void allocate(void) {
    for (size_t size = 1; size < 1 << 20; size *= 2) {
        void *volatile block = malloc(size);
        free(block);
    }
}

static void churn(void) {
    for (int i = 0; whole + incomplete + wrong < atoi(arguments[4]); i++) {
        void *library = open_library(arguments[2 + i % 2]);
        call_back(allocate);
        dlclose(library);
    }
}

static void *churn_under_timer(void *unused) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    timer_t timer;
    struct timespec period = {0, atol(arguments[5])};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL) == 0);
    descend(7, churn);
    timer_delete(timer);
    return unused;
}

static void check_stress(void) {
    handle(SIGPROF, on_tick, 0);
    run_in_threads(churn_under_timer, 3);
    printf("%d %d %d\n", whole, incomplete, wrong);
}
#endif

#ifdef __GLIBC__
static void check_coroutine_stack(void) {
    usp_frame frames[CAPACITY];
    size_t count = capture(NULL, frames, NULL);
    CHECK(holds_truth(frames, count));
}

static void run_coroutine(void) {
    descend(DEPTH, check_coroutine_stack);
}

static void check_coroutine(void) {
    ucontext_t outer;
    ucontext_t inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
    inner.uc_link = &outer;
    makecontext(&inner, run_coroutine, 0);
    CHECK(swapcontext(&outer, &inner) == 0);
    free(inner.uc_stack.ss_sp);
    descend(DEPTH, check_here);
}
#endif

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        action *run;
    } checks[] = {
        {"corrupt", check_corrupt_frame}, {"plain", check_plain},
        {"threads", check_threads},       {"wild", check_wild},
#ifndef STATIC
        {"reloading", check_reloading},   {"stress", check_stress},
#endif
#ifdef __GLIBC__
        {"coroutine", check_coroutine},
#endif
    };
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof checks / sizeof checks[0]; i++) {
        if (strcmp(argv[1], checks[i].name) == 0) {
            checks[i].run();
            return 0;
        }
    }
    return 2;
}
