/* Finds all the ranges that hold an address, among ranges that may nest or overlap. */
#ifndef USP_BASE_RANGE_INDEX_H
#define USP_BASE_RANGE_INDEX_H

#include "base/sorted.h"
#include "base/vector.h"

typedef struct usp_indexed_range {
    uint64_t start, end;
    uint32_t value;
    uint32_t outlasted_by; /* 1 + the position of the nearest earlier range that ends later, or 0 */
} usp_indexed_range;

/* All zero is empty. Add the ranges, then finish it once. */
typedef USP_VECTOR(usp_indexed_range) usp_range_index;

/* Adding, sorting and finishing return false when memory runs out. */
bool usp_range_index_add(usp_range_index *index, const usp_allocator *allocator, uint64_t start,
                         uint64_t end, uint32_t value);
/* Sorts the ranges by start, keeping the order of equal ones. Finishing also sorts. */
bool usp_range_index_sort(usp_range_index *index, const usp_allocator *allocator);
bool usp_range_index_finish(usp_range_index *index, const usp_allocator *allocator);

typedef struct usp_range_search {
    const usp_indexed_range *ranges;
    size_t remaining;
    uint64_t address;
    uint64_t *valid_until;
} usp_range_search;

/* Starts a search, which lowers `*valid_until` to the next address whose ranges may differ. */
static inline usp_range_search usp_range_search_start(const usp_range_index *index,
                                                      uint64_t address, uint64_t *valid_until) {
    size_t count = usp_vector_count_up_to(index, address);
    if (count < index->count)
        *valid_until = usp_min(*valid_until, index->items[count].start);
    return (usp_range_search){index->items, count, address, valid_until};
}

/* The next range that holds the address, or NULL after the last. Later starts come first, and among
 * equal starts the range that was added last. */
static inline const usp_indexed_range *usp_range_search_next(usp_range_search *search) {
    while (search->remaining) {
        const usp_indexed_range *range = &search->ranges[search->remaining - 1];
        if (search->address < range->end) {
            search->remaining--;
            *search->valid_until = usp_min(*search->valid_until, range->end);
            return range;
        }
        search->remaining = range->outlasted_by;
    }
    return NULL;
}

#endif
