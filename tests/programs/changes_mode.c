/* Calls parts of the C library that on 32-bit arm are written in either mode, or are reached
 * through stubs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char from[2048], to[2048];

static int compare(const void *a, const void *b) {
    return memcmp(a, b, 4);
}

/* The tail call goes through the stub's Thumb head. */
__attribute__((noinline)) void *copy(size_t skew, size_t size) {
    return memcpy(to + skew % 3, from + skew, size);
}

int main(void) {
    for (size_t size = 1; size < 1500; size = size * 3 + 1) {
        memset(from, (int)size, size);
        for (size_t skew = 0; skew < 8; skew += 3)
            copy(skew, size);
        memmove(to + 1, to, size);
    }
    snprintf(from, sizeof from, "%s %zu %g", "text", strlen(to), 1.5);
    qsort(from, 8, 4, compare);
    char *block = strdup(from);
    int is_absent = !memchr(block, 't', strlen(block));
    free(block);
    return is_absent;
}
