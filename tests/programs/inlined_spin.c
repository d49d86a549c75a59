/* Spends its time in one line of an inlined function, in a file with an awkward name. */
#include <sys/resource.h>

static volatile unsigned sink;

/* clock() would pass through two functions named clock_gettime, which pprof takes for one. */
static inline __attribute__((always_inline)) long user_milliseconds(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_utime.tv_sec * 1000 + usage.ru_utime.tv_usec / 1000;
}

#line 100 "</script>\"odd;\n\033[2J\377.c"
static inline __attribute__((always_inline)) void inner(void) {
    /* clang-format off */
    for (unsigned i = 0; i < 1000000; i++) sink += i;
    /* clang-format on */
}

__attribute__((noinline)) void outer(void) {
    while (user_milliseconds() < 200)
        inner();
}

int main(void) {
    outer();
    return 0;
}
