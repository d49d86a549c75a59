/* Work whose true shares are known, done in ways that samplers tend to get wrong. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { PAGE = 4096 };

static volatile unsigned sink;

static long cpu_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void spin(long microseconds) {
    for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
        for (int i = 0; i < 10000; i++)
            sink++;
}

static void announce(void) {
    puts("ready");
    fflush(stdout);
}

static SEPARATE void *request(void *unused) {
    spin(500);
    return unused;
}

static SEPARATE void housekeeping(void) {
    spin(250000);
    sink++;
}

/* The requests take three quarters of the time, and each is shorter than the time between samples.
 */
static void short_threads(void) {
    housekeeping();
    for (int i = 0; i < 1500; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, request, NULL);
        pthread_join(thread, NULL);
    }
}

static inline __attribute__((always_inline)) void touch(size_t pages, int pause) {
    char *memory = mmap(NULL, pages * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++) {
        memory[i * PAGE] = 1;
        for (int k = 0; k < pause; k++)
            sink++;
    }
}

static SEPARATE void burst(void) {
    touch(60000, 0);
}

static SEPARATE void trickle(void) {
    touch(2000, 100000);
}

static SEPARATE void serve(void) {
    announce();
    spin(60000000);
    sink++;
}

/* The work is done by a grandchild. */
static void prefork(void) {
    for (int generation = 0; generation < 2; generation++)
        if (fork() != 0)
            _exit(wait(NULL) < 0);
    serve();
}

static SEPARATE void called_back(void) {
    spin(2000);
    sink++;
}

static void call_plugin(const char *path, const char *function) {
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(void (*)(void)))dlsym(library, function))(called_back);
    dlclose(library);
}

static SEPARATE void via_first(void) {
    call_plugin("./first.so", "in_first");
    sink += 1;
}

static SEPARATE void via_second(void) {
    call_plugin("./second.so", "in_second");
    sink += 2;
}

/* NOLINTNEXTLINE(misc-no-recursion): a deep stack is the point */
static SEPARATE void descend(long levels) {
    if (levels > 1)
        descend(levels - 1);
    else
        pause();
    sink++;
}

static void *wait_deep_down(void *levels) {
    descend(strtol(levels, NULL, 10));
    return NULL;
}

static void pool(long count, char *levels) {
    pthread_t thread;
    while (count-- > 0)
        pthread_create(&thread, NULL, wait_deep_down, levels);
    usleep(200000);
    announce();
    pause();
}

/* Works until its input ends, and for a while after, and then becomes another program. */
static void exec_later(char **command) {
    announce();
    while (getchar() != EOF)
        continue;
    spin(200000);
    execv(command[0], command);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "short") == 0)
        short_threads();
    if (strcmp(mode, "faults") == 0) {
        trickle();
        burst();
    }
    if (strcmp(mode, "prefork") == 0)
        prefork();
    for (int i = 0; strcmp(mode, "plugins") == 0 && i < 100; i++) {
        via_first();
        via_second();
    }
    if (strcmp(mode, "pool") == 0)
        pool(strtol(argv[2], NULL, 10), argv[3]);
    if (strcmp(mode, "exec") == 0)
        exec_later(argv + 2);
    return 0;
}
