#include "source/wasm/heap.h"

void usp_guest_heap_init(usp_guest_heap *heap, const usp_allocator *allocator,
                         const usp_guest_sampler_options *options, uint64_t seed) {
    heap->options = options;
    heap->random = seed;
    heap->block_numbers.allocator = allocator;
}

void usp_guest_heap_deinit(usp_guest_heap *heap) {
    usp_vector_deinit(heap->block_numbers.allocator, &heap->blocks);
    usp_map_deinit(&heap->block_numbers);
}

static uint32_t random_below(usp_guest_heap *heap, uint32_t limit) {
    return (uint32_t)(usp_hash_u64(usp_hash_u64(++heap->random)) % limit);
}

static int64_t next_gap(usp_guest_heap *heap) {
    uint32_t interval = heap->options->interval_bytes;
    uint32_t place = random_below(heap, interval);
    int64_t gap = (int64_t)heap->window_left + place + 1;
    heap->window_left = interval - place - 1;
    return gap;
}

int64_t usp_guest_heap_restart(usp_guest_heap *heap) {
    uint32_t interval = heap->options->interval_bytes;
    heap->window_left = 0;
    return interval == 0 ? INT64_MAX : interval == 1 ? 0 : next_gap(heap);
}

static void count_in_filter(usp_guest_heap *heap, uint32_t address, bool is_added) {
    uint32_t bit = usp_mailbox_filter_bit(address);
    uint32_t *count = &heap->filter_counts[bit];
    bool was_set = *count != 0;
    *count = is_added ? *count + 1 : *count - 1;
    if (was_set != (*count != 0))
        heap->filter[bit / 32] ^= UINT32_C(1) << bit % 32;
}

bool usp_guest_heap_free(usp_guest_heap *heap, uint32_t address) {
    const usp_map_value *number = usp_map_find(&heap->block_numbers, address);
    if (!number)
        return true;
    usp_sampled_block block = heap->blocks.items[number->number];
    usp_sampled_block last = heap->blocks.items[--heap->blocks.count];
    heap->blocks.items[number->number] = last;
    usp_map_find(&heap->block_numbers, last.address)->number = number->number;
    usp_map_remove(&heap->block_numbers, address);
    count_in_filter(heap, address, false);

    const usp_guest_listener *listener = &heap->options->listener;
    usp_guest_values change = {
        .of = {
            [USP_GUEST_OBJECTS_IN_USE] = -block.objects, [USP_GUEST_BYTES_IN_USE] = -block.bytes}};
    return listener->add(listener->context, block.stack, &change);
}

static bool keep(usp_guest_heap *heap, usp_sampled_block block) {
    if (!usp_guest_heap_free(heap, block.address) || /* in case its end went unseen */
        !usp_vector_reserve(heap->block_numbers.allocator, &heap->blocks, heap->blocks.count + 1))
        return false;
    usp_map_value *number = usp_map_insert(&heap->block_numbers, block.address);
    if (!number)
        return false;
    number->number = heap->blocks.count;
    heap->blocks.items[heap->blocks.count++] = block;
    count_in_filter(heap, block.address, true);
    return true;
}

/* A block that spans two windows cannot be missed, so it stands for itself. */
bool usp_guest_heap_allocate(usp_guest_heap *heap, uint32_t stack, uint32_t address, uint32_t size,
                             int64_t *bytes_left) {
    uint32_t interval = heap->options->interval_bytes;
    usp_sampled_block block = {address, stack, .objects = 1, .bytes = size};
    bool is_possible = *bytes_left <= 0 && *bytes_left > -(int64_t)size;
    if (interval == 1 || size / 2 >= interval || !is_possible) {
        *bytes_left = usp_guest_heap_restart(heap);
    } else {
        for (block.bytes = 0; *bytes_left <= 0; *bytes_left += next_gap(heap))
            block.bytes += interval;
        /* Rounding up or down at random keeps the sum of many estimates unbiased. */
        block.objects = (block.bytes + random_below(heap, size)) / size;
    }

    usp_guest_values change = {
        .of = {[USP_GUEST_OBJECTS] = block.objects, [USP_GUEST_BYTES] = block.bytes}};
    if (heap->options->sees_frees) {
        if (!keep(heap, block))
            return false;
        change.of[USP_GUEST_OBJECTS_IN_USE] = block.objects;
        change.of[USP_GUEST_BYTES_IN_USE] = block.bytes;
    }
    return heap->options->listener.add(heap->options->listener.context, stack, &change);
}
