/* Reads past the end of a block, in an inlined call, for AddressSanitizer to report. */
#include <stdlib.h>

static inline __attribute__((always_inline)) int item(const volatile int *items, int index) {
    return items[index];
}

static __attribute__((noinline)) int sum(const int *items, int count) {
    int total = 0;
    for (int i = 0; i <= count; i++)
        total += item(items, i);
    return total;
}

int main(int count, char **words) {
    (void)words;
    int *items = calloc((size_t)count, sizeof *items);
    int total = items ? sum(items, count) : 0;
    free(items);
    return total;
}
