/* Preloaded into unspool. Just before its Nth look at another process, sends the target a signal
 * and waits until that has ended it or made it exec. STRIKE is "N PID SIGNAL". */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */
#endif
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_SIZE = 4096, POLL_MICROSECONDS = 200, PATIENCE = 500 };

static void read_program(long pid, char program[PATH_SIZE]) {
    char link[PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%ld/exe", pid);
    long size = readlink(link, program, PATH_SIZE - 1);
    program[size > 0 ? size : 0] = '\0';
}

static void look(void) {
    static atomic_long count;
    char *rest = getenv("STRIKE");
    if (!rest || ++count != strtol(rest, &rest, 10))
        return;
    long pid = strtol(rest, &rest, 10);
    char before[PATH_SIZE];
    char now[PATH_SIZE];
    read_program(pid, before);
    kill((pid_t)pid, (int)strtol(rest, NULL, 10));
    fputs("struck\n", stderr);
    /* A stopped process takes no signal but SIGKILL. */
    for (int i = 0; i < PATIENCE; i++) {
        read_program(pid, now);
        if (strcmp(before, now) != 0)
            break;
        usleep(POLL_MICROSECONDS);
    }
}

static int is_of_process(long path) {
    const char *text = (const char *)path;
    return strncmp(text, "/proc/", 6) == 0 && text[6] >= '0' && text[6] <= '9';
}

/* Each takes at most six arguments, all passed in registers. */
#define WRAP(name, is_look)                                                                        \
    long wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);               \
    long wrap_##name(long a, long b, long c, long d, long e, long f) {                             \
        long (*real)(long, long, long, long, long, long) = NULL;                                   \
        *(void **)&real = dlsym(RTLD_NEXT, #name);                                                 \
        if (is_look)                                                                               \
            look();                                                                                \
        return real(a, b, c, d, e, f);                                                             \
    }

WRAP(open64, is_of_process(a))
WRAP(opendir, is_of_process(a))
WRAP(pread64, 1)
WRAP(ptrace, 1)
WRAP(process_vm_readv, 1)
WRAP(ioctl, 1)
