/* `worker MS` prints "ready", and then works for so much CPU time in a function that the macro WORK
 * names. With WITH_PERF_MAP it also poses as a JIT compiler. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef WORK
#define WORK work
#endif

static volatile unsigned sink;

static inline __attribute__((always_inline)) void count_up(void) {
    for (int i = 0; i < 100000; i++)
        sink++;
}

static __attribute__((noinline)) void WORK(long ms) {
    while (clock() < ms * (CLOCKS_PER_SEC / 1000))
        count_up();
}

int main(int argc, char **argv) {
#ifdef WITH_PERF_MAP
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    fclose(fopen(path, "w"));
    mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
    puts("ready");
    fflush(stdout);
    WORK(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
#ifdef WITH_PERF_MAP
    unlink(path);
#endif
    return 0;
}
