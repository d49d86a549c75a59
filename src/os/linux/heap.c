/* In a virtual machine, a small page costs eight times as much for each byte as a large one. glibc
 * asks for large pages only under an environment variable, and then also for blocks that are mostly
 * left untouched. So one stretch of its main heap gets them here, and all threads share that heap.
 */
#include "os/heap.h"

#include "os/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* These two are glibc's, and the parameters' numbers are those of its <malloc.h>. Other C libraries
 * lack the functions, or refuse the parameters. */
__attribute__((weak)) int mallopt(int parameter, int value);
__attribute__((weak)) int malloc_trim(size_t spare);
enum { TRIM_THRESHOLD = -1, MMAP_THRESHOLD = -3, ARENA_MAX = -8 };

enum {
    LARGE_PAGE_SIZE = 2 << 20,
    LARGEST_STRETCH = 24 << 20,
    LEAST_MAPPED_BLOCK = 2 << 20, /* such a block can grow without a copy, and leaves no hole */
};

void usp_heap_expect(size_t size) {
    static void *volatile filler; /* up to the first large page, and never touched */
    int threshold = LARGEST_STRETCH + 2 * LARGE_PAGE_SIZE;
    if (filler || size > LARGEST_STRETCH || !mallopt || mallopt(MMAP_THRESHOLD, threshold) != 1)
        return;
    mallopt(TRIM_THRESHOLD, 2 * threshold);
    mallopt(ARENA_MAX, 1);
    char *block = malloc(size + LARGE_PAGE_SIZE);
    mallopt(MMAP_THRESHOLD, LEAST_MAPPED_BLOCK);
    if (!block)
        return;
    usp_memory_will_fill(block, size + LARGE_PAGE_SIZE);
    filler = realloc(block, LARGE_PAGE_SIZE - (uintptr_t)block % LARGE_PAGE_SIZE);
}

/* Fixes the size from which blocks are mapped. Otherwise glibc raises it to the size of the largest
 * block that has been freed. */
void usp_heap_stay_small(void) {
    if (!mallopt)
        return;
    mallopt(ARENA_MAX, 1);
    mallopt(MMAP_THRESHOLD, LEAST_MAPPED_BLOCK / 8);
}

void usp_heap_trim(void) {
    if (malloc_trim)
        malloc_trim(0);
}
