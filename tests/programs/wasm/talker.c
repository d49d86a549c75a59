/* talker STEP...: deals with its surroundings, and prints what each call returned. It computes
 * between calls, so that a profiler has something to sample. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER_SIZE = 8 << 20, NAP_NS = 30 * 1000 * 1000, WASI_SIGTERM = 15 };

#ifdef __wasi__
__attribute__((import_module("wasi_snapshot_preview1"), import_name("proc_raise")))
#endif
int proc_raise(int number);

static unsigned char buffer[BUFFER_SIZE];
static volatile unsigned sink;

__attribute__((noinline)) static void compute(unsigned rounds) {
    for (unsigned i = 0; i < rounds; i++)
        sink = sink * 33 + i;
}

/* One call, which a stop that cut it short would leave with a smaller count. */
static void write_much(void) {
    for (size_t i = 0; i < sizeof buffer; i++)
        buffer[i] = (unsigned char)('a' + i % 23);
    errno = 0;
    long count = (long)write(STDOUT_FILENO, buffer, sizeof buffer);
    printf("\nwrote %ld, error %d\n", count, errno);
}

/* The sizes of the pieces depend on timing, so only their sum is printed. */
static void read_all(void) {
    unsigned long total = 0;
    unsigned hash = 0;
    long count = 0;
    errno = 0;
    for (; (count = (long)read(STDIN_FILENO, buffer, sizeof buffer)) > 0; total += (size_t)count)
        for (long i = 0; i < count; i++)
            hash = hash * 31 + buffer[i];
    printf("read %lu with hash %u, then %ld, error %d\n", total, hash, count, errno);
}

static void read_line(void) {
    printf("terminal: %d %d; waiting\n", isatty(STDIN_FILENO), isatty(STDOUT_FILENO));
    fflush(stdout);
    errno = 0;
    long count = (long)read(STDIN_FILENO, buffer, sizeof buffer);
    printf("got %ld, error %d: %.*s\n", count, errno, count > 0 ? (int)count : 0, buffer);
}

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* A sleep may last any time longer than was asked. Engines count in whole milliseconds. */
static void nap(void) {
    long long start = now_ns();
    int result = nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    printf("slept: %d, %s\n", result, now_ns() - start > NAP_NS - 2000000 ? "in full" : "briefly");
}

static void compute_for_ever(void) {
    puts("computing; waiting");
    fflush(stdout);
    for (;;)
        sink++;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        compute(20000000);
        if (strcmp(argv[i], "write") == 0)
            write_much();
        if (strcmp(argv[i], "read") == 0)
            read_all();
        if (strcmp(argv[i], "line") == 0)
            read_line();
        if (strcmp(argv[i], "nap") == 0)
            nap();
        if (strcmp(argv[i], "forever") == 0)
            compute_for_ever();
        if (strcmp(argv[i], "raise") == 0)
            printf("raised: %d\n", proc_raise(WASI_SIGTERM));
        fflush(stdout);
    }
    return 7;
}
