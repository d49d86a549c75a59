/* Spends the given number of seconds in the C library and the kernel, through its stubs, its
 * assembly and its callbacks. Prints its pid once it has begun. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { COUNT = 200 };

static volatile size_t sink, short_size = 9;
static char text[COUNT], copy[COUNT];

/* The calls are short, so much of their time is in the stubs that lead to them. */
static SEPARATE void copy_text(void) {
    for (int i = 0; i < 20 * COUNT; i++) {
        memcpy(copy, text, short_size);
        sink += strlen(copy) + (memchr(copy, '!', short_size) != NULL);
    }
}

static SEPARATE int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static SEPARATE void sort_numbers(void) {
    int numbers[COUNT];
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < COUNT; i++)
            numbers[i] = (i * 7919 + round) % COUNT;
        qsort(numbers, COUNT, sizeof *numbers, compare);
        sink += (size_t)numbers[1];
    }
}

static SEPARATE void format_numbers(void) {
    for (int i = 0; i < COUNT; i++) {
        char *line = malloc(COUNT + (size_t)i);
        sink += (size_t)snprintf(line, COUNT, "%d %g", i, i / 7.0);
        free(line);
    }
}

static SEPARATE void call_kernel(void) {
    for (int i = 0; i < COUNT; i++)
        sink += (size_t)getppid();
}

static SEPARATE void work(void) {
    copy_text();
    sort_numbers();
    format_numbers();
    call_kernel();
    sink++;
}

int main(int argc, char **argv) {
    clock_t end = (argc > 1 ? (clock_t)strtol(argv[1], NULL, 10) : 1) * CLOCKS_PER_SEC;
    memset(text, 'x', sizeof text - 1);
    printf("%d\n", (int)getpid());
    fflush(stdout);
    while (clock() < end)
        work();
    return 0;
}
