/* A library with one function that allocates. NAME and SIZE are given when it is built. */
#include <stdlib.h>

#ifndef NAME
#define NAME allocate
#define SIZE 1
#endif

static void *volatile sink;

static void *NAME(void) {
    sink = malloc(SIZE);
    return sink;
}

void *(*entry)(void) = NAME;
