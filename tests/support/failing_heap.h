/* An allocator that fails on demand, and counts the blocks that are in use. Not thread-safe. */
#ifndef USP_TESTS_SUPPORT_FAILING_HEAP_H
#define USP_TESTS_SUPPORT_FAILING_HEAP_H

#include <stdio.h>
#include <stdlib.h>
#include <unspool/base.h>

typedef struct failing_heap {
    size_t failing_request; /* counts from 1; with 0, no single request fails */
    bool refuses_all;
    size_t request_count, block_count;
} failing_heap;

static inline void *failing_heap_resize(void *context, void *block, size_t size) {
    failing_heap *heap = context;
    if (size == 0) {
        heap->block_count -= block != NULL;
        free(block);
        return NULL;
    }
    if (++heap->request_count == heap->failing_request || heap->refuses_all)
        return NULL;
    heap->block_count += block == NULL;
    return realloc(block, size);
}

static inline usp_allocator failing_heap_allocator(failing_heap *heap) {
    return (usp_allocator){failing_heap_resize, heap};
}

static inline bool failing_heap_has_failed(const failing_heap *heap) {
    return heap->request_count >= heap->failing_request;
}

/* Runs a job again and again, failing each of its allocations in turn, and prints how many of the
 * runs reported that. Returns an exit status, which is 1 after any other error or a leak. */
static inline int starve(usp_status (*job)(const usp_allocator *allocator, char **arguments),
                         char **arguments) {
    size_t reported_count = 0;
    for (size_t failing = 1;; failing++) {
        failing_heap heap = {.failing_request = failing};
        usp_allocator allocator = failing_heap_allocator(&heap);
        usp_status status = job(&allocator, arguments);
        bool is_excused = status == USP_E_MEMORY && failing_heap_has_failed(&heap);
        if ((status != USP_OK && !is_excused) || heap.block_count != 0) {
            printf("allocation %zu: status %d, %zu blocks left\n", failing, status,
                   heap.block_count);
            return 1;
        }
        if (!failing_heap_has_failed(&heap))
            break;
        reported_count += status == USP_E_MEMORY;
    }
    printf("%zu\n", reported_count);
    return 0;
}

#endif
