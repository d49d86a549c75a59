/* Spends its time in one line of an inlined function, in a file with an awkward name. */
#include <time.h>

static volatile unsigned sink;

#line 100 "</script>\"odd;\n\033[2J\377.c"
static inline __attribute__((always_inline)) void inner(void) {
    /* clang-format off */
    for (unsigned i = 0; i < 1000000; i++) sink += i;
    /* clang-format on */
}

__attribute__((noinline)) void outer(void) {
    while (clock() < CLOCKS_PER_SEC / 5)
        inner();
}

int main(void) {
    outer();
    return 0;
}
