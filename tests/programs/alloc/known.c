/* known MODE [ARGUMENT]: allocates known amounts, each in a function of its own. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc, bugprone-suspicious-realloc-usage): it leaks on purpose
 */

#define SITE static __attribute__((noinline))
#define MB ((size_t)1 << 20)

static void *volatile sink;
static volatile size_t too_much = SIZE_MAX / 2;

static void *keep(void *block) {
    sink = block;
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

SITE void churn(size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        free(keep(malloc(size)));
    keep(NULL);
}

SITE void leak(size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        keep(malloc(size));
}

SITE void use_family(void) {
    void *block = NULL;
    keep(calloc(10, 100));
    keep(aligned_alloc(64, 128));
    keep(memalign(64, 30));
    keep(valloc(4));
    if (posix_memalign(&block, 32, 20000) == 0)
        free(keep(block));
    keep(reallocarray(NULL, 1000, 300));
    keep(strdup("four"));
    keep(malloc(0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
}

SITE void *first_size(void) {
    return keep(malloc(100));
}

SITE void grow(void *block) {
    keep(realloc(keep(realloc(block, 5000)), 70000));
}

SITE void fail(void) {
    keep(malloc(too_much));
    keep(calloc(too_much, 4));
    keep(realloc(keep(malloc(77)), too_much));
}

SITE void hold_at_peak(void) {
    void *blocks[8];
    for (size_t i = 0; i < 8; i++)
        blocks[i] = keep(malloc(MB));
    for (size_t i = 0; i < 8; i++)
        free(blocks[i]);
    keep(NULL);
}

static void allocate_known_blocks(void) {
    churn(1000, 24);
    use_family();
    grow(first_size());
    fail();
    hold_at_peak();
    leak(10, 1000);
}

static char *map(void *at, size_t size, int protection, int flags) {
    return keep(mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
}

SITE void map_and_cut(void) {
    munmap(map(NULL, 8 * MB, PROT_READ | PROT_WRITE, 0) + MB, 2 * MB);
    keep(NULL);
}

SITE char *reserve(void) {
    return map(NULL, 64 * MB, PROT_NONE, 0);
}

SITE void commit(char *reserved) {
    map(reserved, 3 * MB, PROT_READ | PROT_WRITE, MAP_FIXED);
    map(reserved, MB, PROT_NONE, MAP_FIXED);
}

SITE char *map_to_move(void) {
    return map(NULL, MB, PROT_READ | PROT_WRITE, 0);
}

SITE void move(char *start) {
    keep(mremap(start, MB, 5 * MB, MREMAP_MAYMOVE));
}

SITE void map_file(void) {
    void *start = mmap(NULL, MB, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);
    keep(mremap(start, MB, 2 * MB, MREMAP_MAYMOVE));
}

/* Its call is a jump, and so seems to come from the C library. */
static void unmap_at_exit(void) {
    munmap(sink, MB);
}

SITE void map_until_exit(void) {
    atexit(unmap_at_exit);
    keep(map(NULL, MB, PROT_READ, 0));
}

static void map_known_ranges(void) {
    map_and_cut();
    commit(reserve());
    move(map_to_move());
    map_file();
    map_until_exit();
}

/* Each gets 100 MB or more, in turn with the others, and all the turns are alike. */
SITE void in_small_blocks(void) {
    churn(64, 64);
    keep(NULL);
}

SITE void in_pages(void) {
    churn(3, 4096);
    keep(NULL);
}

SITE void in_large_blocks(void) {
    churn(1, 49152);
    keep(NULL);
}

SITE void in_huge_blocks(void) {
    churn(100, 1000001);
    keep(NULL);
}

static void allocate_much(void) {
    for (int i = 0; i < 25000; i++) {
        in_small_blocks();
        in_pages();
        in_large_blocks();
    }
    in_huge_blocks();
    leak(25000, 4000);
}

/* The threads free each other's blocks, so that addresses pass between them. */
static void *_Atomic handed_on;

SITE void *hand_on(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < 20000; i++)
        free(atomic_exchange(&handed_on, keep(realloc(keep(malloc(40)), 200))));
    leak(1, 333);
    return keep(unused);
}

static void run_threads(void) {
    pthread_t threads[4];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)PTHREAD_STACK_MIN);
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], &small, hand_on, NULL);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    free(handed_on);
}

/* The thread may end only where it asks to. */
static void *allocate_when_cancelled(void *has_allocated) {
    pthread_cancel(pthread_self());
    leak(1, 444);
    *(int *)has_allocated = 1;
    pthread_testcancel();
    return NULL;
}

static void cancel_thread(void) {
    pthread_t thread;
    int has_allocated = 0;
    pthread_create(&thread, NULL, allocate_when_cancelled, &has_allocated);
    pthread_join(thread, NULL);
    exit(!has_allocated);
}

SITE void on_coroutine(void) {
    leak(3, 500);
    keep(NULL);
}

/* A page that allows no access lies below the stack. */
static void run_coroutine(void) {
    static ucontext_t caller, coroutine;
    size_t page = (size_t)getpagesize();
    getcontext(&coroutine);
    char *stack = map(NULL, page + 12288, PROT_READ | PROT_WRITE, 0);
    mprotect(stack, page, PROT_NONE);
    coroutine.uc_stack = (stack_t){.ss_sp = stack + page, .ss_size = 12288};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, on_coroutine, 0);
    swapcontext(&caller, &coroutine);
}

SITE void *before_fork(void) {
    return keep(malloc(1111));
}

SITE void in_child(void) {
    keep(malloc(2222));
}

SITE void after_exec(void) {
    keep(malloc(3333));
}

static void fork_and_exec(char *program) {
    void *inherited = before_fork();
    if (fork() == 0) {
        in_child();
        free(inherited);
        execv(program, (char *[]){program, "after-exec", NULL});
        _exit(1);
    }
    wait(NULL);
}

/* As a subshell of dash does, which allocates between vfork and exec. */
static void vfork_in_child(char *program) {
    if (fork() == 0) {
        /* NOLINTBEGIN(clang-analyzer-*fork, bugprone-unsafe-functions) */
        if (vfork() == 0) {
            churn(1, 10);
            execv(program, (char *[]){program, "after-exec", NULL});
            _exit(1);
        }
        /* NOLINTEND(clang-analyzer-*fork, bugprone-unsafe-functions) */
        wait(NULL);
        in_child();
        _exit(0);
    }
    wait(NULL);
}

/* Both libraries come to lie at one address, with their calls at one offset. */
static void swap_libraries(char **paths) {
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        void *(**allocate)(void) = (void *(**)(void))dlsym(library, "entry");
        keep((*allocate)());
        dlclose(library);
    }
}

/* Prints what watching could change. */
static void show_state(void) {
    errno = EDOM;
    churn(100000, 100);
    munmap(map(NULL, MB, PROT_READ, 0), MB);
    printf("errno %d\n", errno);
    keep(malloc(too_much));
    printf("errno %d, dlerror %d, mallocx %d\n", errno, dlerror() != NULL,
           dlsym(RTLD_DEFAULT, "mallocx") != NULL);
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("descriptor %d\n", descriptor);
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strstr(line, "Threads") || strstr(line, "SigBlk") || strstr(line, "SigIgn") ||
            strstr(line, "SigCgt") || strstr(line, "TracerPid"))
            fputs(line, stdout);
    exit(7); /* NOLINT(clang-analyzer-unix.Stream) */
}

/* Goes on once its input has ended, and writes far more records than there is room for. */
static void outlive(char *program) {
    leak(5, 1000);
    puts("ready");
    fflush(stdout);
    getchar();
    run_threads();
    fork_and_exec(program);
    puts("done");
}

/* Becomes another user, and then fills its ring while unspool is stopped. */
static void drop_privileges(void) {
    pid_t recorder = getppid();
    kill(recorder, SIGSTOP);
    if (fork() == 0) {
        usleep(500000);
        _exit(kill(recorder, SIGCONT));
    }
    if (setuid(65534) == 0)
        churn(100000, 10);
    wait(NULL);
}

static volatile pid_t handlers_child = -1;

static void fork_and_wake_unspool(int number) {
    (void)number;
    handlers_child = fork();
    kill(getppid(), SIGCONT);
}

/* The signal comes while malloc waits for unspool, and both processes return from the handler. */
static void fork_in_handler(void) {
    int status = 1;
    signal(SIGALRM, fork_and_wake_unspool);
    kill(getppid(), SIGSTOP);
    ualarm(300000, 0);
    churn(100000, 10);
    if (handlers_child == 0)
        _exit(0);
    wait(&status);
    exit(status != 0);
}

/* Overwrites the memory that the process shares with unspool, from so many bytes on. */
static void overwrite_shared_memory(size_t skipped) {
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; maps && fgets(line, sizeof line, maps);) {
        char *rest = NULL;
        uintptr_t start = strtoul(line, &rest, 16);
        size_t size = strtoul(rest + 1, NULL, 16) - start;
        if (strstr(line, "/SYSV") && size >= MB)
            memset((char *)start + skipped, 0x5a, size - skipped);
    }
    if (maps)
        fclose(maps);
}

static void overwrite_records(void) {
    leak(5, 1000);
    churn(100000, 10); /* by its end, unspool has had to read the leak */
    for (int i = 0; i < 100; i++) {
        churn(10, 10);
        overwrite_shared_memory(4096);
    }
    churn(100000, 10);
    puts("done");
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "blocks") == 0)
        allocate_known_blocks();
    else if (strcmp(mode, "ranges") == 0)
        map_known_ranges();
    else if (strcmp(mode, "much") == 0)
        allocate_much();
    else if (strcmp(mode, "threads") == 0)
        run_threads();
    else if (strcmp(mode, "cancel") == 0)
        cancel_thread();
    else if (strcmp(mode, "coroutine") == 0)
        run_coroutine();
    else if (strcmp(mode, "fork") == 0)
        fork_and_exec(arguments[0]);
    else if (strcmp(mode, "vfork") == 0)
        vfork_in_child(arguments[0]);
    else if (strcmp(mode, "after-exec") == 0)
        after_exec();
    else if (strcmp(mode, "libraries") == 0)
        swap_libraries(arguments + 2);
    else if (strcmp(mode, "state") == 0)
        show_state();
    else if (strcmp(mode, "outlive") == 0)
        outlive(arguments[0]);
    else if (strcmp(mode, "overwrite") == 0)
        overwrite_records();
    else if (strcmp(mode, "handler") == 0)
        fork_in_handler();
    else if (strcmp(mode, "setuid") == 0)
        drop_privileges();
    if (strcmp(mode, "signal") == 0) {
        leak(5, 1000);
        raise((int)strtol(arguments[2], NULL, 10));
    }
    return 0;
}

/* NOLINTEND(clang-analyzer-unix.Malloc, bugprone-suspicious-realloc-usage) */
