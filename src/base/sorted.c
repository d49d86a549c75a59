/* A least-significant-digit radix sort that skips the digits on which all keys agree. */
#include "base/sorted.h"

enum {
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS,
};

static inline size_t digit_of(const uint8_t *items, size_t index, size_t item_size,
                              unsigned shift) {
    return usp_sorted_key(items, index, item_size) >> shift & (DIGIT_VALUES - 1);
}

static USP_ALWAYS_INLINE void scatter(const uint8_t *from, uint8_t *to, size_t count,
                                      size_t item_size, unsigned shift) {
    size_t next[DIGIT_VALUES] = {0};
    for (size_t i = 0; i < count; i++)
        next[digit_of(from, i, item_size, shift)]++;
    for (size_t digit = 0, total = 0; digit < DIGIT_VALUES; digit++) {
        size_t with_digit = next[digit];
        next[digit] = total;
        total += with_digit;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(to + next[digit_of(from, i, item_size, shift)]++ * item_size, from + i * item_size,
               item_size);
}

/* A constant size turns the copy of each item into moves. */
static void sort_by_digit(const uint8_t *from, uint8_t *to, size_t count, size_t item_size,
                          unsigned shift) {
    if (item_size == 8)
        scatter(from, to, count, 8, shift);
    else if (item_size == 16)
        scatter(from, to, count, 16, shift);
    else if (item_size == 24)
        scatter(from, to, count, 24, shift);
    else if (item_size == 32)
        scatter(from, to, count, 32, shift);
    else
        scatter(from, to, count, item_size, shift);
}

static bool sort_by_bits(const usp_allocator *allocator, void *items, size_t count,
                         size_t item_size, uint64_t bits) {
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t previous = usp_sorted_key(items, i - 1, item_size);
        uint64_t key = usp_sorted_key(items, i, item_size);
        varying |= key ^ previous;
        is_sorted &= previous <= key;
    }
    if (is_sorted)
        return true;

    varying &= bits;
    uint8_t *spare = usp_resize(allocator, NULL, count, item_size);
    if (!spare)
        return false;
    uint8_t *from = items;
    uint8_t *to = spare;
    while (varying) {
        unsigned shift = usp_lowest_bit(varying);
        sort_by_digit(from, to, count, item_size, shift);
        varying &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
        uint8_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from == spare)
        memcpy(items, spare, count * item_size);
    usp_free(allocator, spare);
    return true;
}

bool usp_sort_by_key(const usp_allocator *allocator, void *items, size_t count, size_t item_size) {
    return sort_by_bits(allocator, items, count, item_size, UINT64_MAX);
}

bool usp_sort_by_high_half(const usp_allocator *allocator, uint64_t *items, size_t count) {
    return sort_by_bits(allocator, items, count, sizeof *items, (uint64_t)UINT32_MAX << 32);
}
