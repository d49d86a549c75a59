/* Ordinary work for a processor trace: formatting, sorting and searching through libc. The calls of
 * getppid mark a round, whose trace can be repeated. */
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 60 };

static int compare(const void *a, const void *b) {
    return strcmp(a, b);
}

static long work(void) {
    static char words[WORDS][24];
    void *tree = NULL;
    long sum = 0;
    for (int i = 0; i < WORDS; i++)
        snprintf(words[i], sizeof words[i], "%d-%x", i * 7919 % 1009, i);
    qsort(words, WORDS, sizeof words[0], compare);
    for (int i = 0; i < WORDS; i++) {
        tsearch(words[i], &tree, compare);
        sum += strtol(words[i], NULL, 10);
    }
    for (int i = 0; i < WORDS; i++)
        tdelete(words[i], &tree, compare);
    return sum;
}

int main(void) {
    long sum = 0;
    for (volatile int round = 0; round < 2; round++) {
        sum += work();
        getppid();
    }
    return sum == 0;
}
