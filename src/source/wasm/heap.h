/* Picks the allocations to sample, and remembers those that are still in use.
 * The stream of allocated bytes is cut into windows of one interval, each with one sample at a
 * random place. That favours no pattern of sizes, and errs less than independent gaps would. */
#ifndef USP_SOURCE_WASM_HEAP_H
#define USP_SOURCE_WASM_HEAP_H

#include "base/map.h"
#include "base/vector.h"
#include "source/wasm/listener.h"

typedef struct usp_sampled_block {
    uint32_t address, stack;
    int64_t objects, bytes; /* that it stands for */
} usp_sampled_block;

typedef struct usp_guest_heap {
    const usp_guest_sampler_options *options;
    uint64_t random;
    uint32_t window_left; /* after the next sample */
    USP_VECTOR(usp_sampled_block) blocks;
    usp_map block_numbers; /* by address */
    uint32_t filter[USP_MAILBOX_FILTER_BITS / 32];
    uint32_t filter_counts[USP_MAILBOX_FILTER_BITS];
} usp_guest_heap;

/* `heap` is zeroed. */
void usp_guest_heap_init(usp_guest_heap *heap, const usp_allocator *allocator,
                         const usp_guest_sampler_options *options, uint64_t seed);
void usp_guest_heap_deinit(usp_guest_heap *heap);

/* Starts a new window. Returns the guest's `bytes_left`. */
int64_t usp_guest_heap_restart(usp_guest_heap *heap);

/* Both tell the listener of the change, and are false when memory runs out. An allocation also
 * renews `bytes_left`. */
bool usp_guest_heap_allocate(usp_guest_heap *heap, uint32_t stack, uint32_t address, uint32_t size,
                             int64_t *bytes_left);
bool usp_guest_heap_free(usp_guest_heap *heap, uint32_t address);

#endif
