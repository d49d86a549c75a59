/* profiled MODE [ARGUMENT]...: spends a known share of its time in known stacks. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__clang__)
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif

enum { SLICE_MS = 40, PAGE = 4096 };

static volatile unsigned sink; /* adding to it after a call keeps the call from being a jump */
static char **arguments;

static long milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

SEPARATE void spin(long duration_ms) {
    long end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + duration_ms;
    while (milliseconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 200000; i++)
            continue;
}

#define CALLER(name, slices)                                                                       \
    SEPARATE void name(void) {                                                                     \
        spin((long)(slices)*SLICE_MS);                                                             \
        sink++;                                                                                    \
    }
CALLER(heavy, 6)
CALLER(light, 2)
CALLER(in_thread, 1)
CALLER(in_child, 1)
CALLER(after_exec, 1)
CALLER(at_bottom, 1)
CALLER(called_back, 1)

static SEPARATE void split(void) {
    heavy();
    light();
    sink++;
}

static void *run_thread(void *argument) {
    pthread_setname_np(pthread_self(), "worker");
    in_thread();
    return argument;
}

static SEPARATE void family(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        in_child();
        execl(arguments[2], arguments[2], "after_exec", NULL);
        _exit(1);
    }
    wait(NULL);
    sink++;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is the point */
static SEPARATE void recurse(int levels) {
    volatile char padding[1000];
    padding[0] = (char)levels;
    if (levels > 1)
        recurse(levels - 1);
    else
        at_bottom();
    sink += (unsigned)padding[0];
}

static SEPARATE void deep(void) {
    recurse(40);
    sink++;
}

static void handler(int number) {
    called_back();
    sink += (unsigned)number;
}

static SEPARATE void in_handler(void) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    sink++;
}

static SEPARATE void read_clock(void) {
    for (long end = milliseconds(CLOCK_MONOTONIC) + 3L * SLICE_MS;
         milliseconds(CLOCK_MONOTONIC) < end;)
        sink++;
}

/* Each library goes before the next comes, so they tend to take the same addresses. */
static SEPARATE void libraries(void) {
    for (char **path = arguments + 2; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        if (!library)
            exit(1);
        void (*entry)(void (*)(void)) = NULL;
        *(void **)&entry = dlsym(library, "enter");
        printf("%p\n", *(void **)&entry);
        entry(called_back);
        dlclose(library);
    }
}

static void write_jit_dump(const char *folder, const void *code, uint32_t size) {
    static const char name[] = "dumped function";
    char path[PAGE];
    snprintf(path, sizeof path, "%s/jit-%d.dump", folder, (int)getpid());
    FILE *file = fopen(path, "w+");
    uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, (uint32_t)getpid()};
    uint32_t record[6] = {0, (uint32_t)(56 + sizeof name + size)};
    uint64_t load[4] = {(uintptr_t)code, (uintptr_t)code, size, 0};
    fwrite(header, sizeof header, 1, file);
    fwrite(record, sizeof record, 1, file);
    fwrite(load, sizeof load, 1, file);
    fwrite(name, sizeof name, 1, file);
    fwrite(code, size, 1, file);
    sink += mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) != MAP_FAILED;
    fclose(file);
}

/* Names its code in a jitdump file in the folder that is given, or else in a perf map. */
static SEPARATE void generated(void) {
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const uint8_t body[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, body, sizeof body);
    if (arguments[2]) {
        write_jit_dump(arguments[2], code, sizeof body);
    } else {
        char path[PAGE];
        snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
        FILE *map = fopen(path, "w");
        fprintf(map, "%p 8 replaced\nnonsense\n%lx 8 JS:*hot; \033[2Jloop\r\n", code,
                (unsigned long)code);
        fclose(map);
        puts(path);
    }
    void (*entry)(void (*)(void)) = NULL;
    *(void **)&entry = code;
    entry(called_back);
    sink++;
}

static void *run_thread_forever(void *argument) {
    for (;;)
        run_thread(argument);
}

/* Until it is killed, or for a minute. */
static SEPARATE void forever(void) {
    alarm(60);
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread_forever, NULL);
    puts("ready");
    fflush(stdout);
    for (;;)
        light();
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"split", split},         {"family", family},       {"after_exec", after_exec},
        {"deep", deep},           {"handler", in_handler},  {"clock", read_clock},
        {"libraries", libraries}, {"generated", generated}, {"forever", forever},
    };
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    return 2;
}
