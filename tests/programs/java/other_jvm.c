/* Looks like a JVM of the version in INTRODUCTION, has no tables, and works for a moment. */
#include <time.h>

#ifndef INTRODUCTION
#define INTRODUCTION ""
#endif

const void *gHotSpotVMStructs;
const char introduction[] = INTRODUCTION;

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 10)
        continue;
    return 0;
}
