#include "base/range_index.h"

/* Below this, a radix sort spends most of its time on its tables. */
enum { FEW_RANGES = 64 };

bool usp_range_index_add(usp_range_index *index, const usp_allocator *allocator, uint64_t start,
                         uint64_t end, uint32_t value) {
    return index->count < UINT32_MAX &&
           usp_vector_push(allocator, index, (usp_indexed_range){start, end, value, 0});
}

static void sort_by_insertion(usp_indexed_range *ranges, size_t count) {
    for (size_t i = 1; i < count; i++) {
        usp_indexed_range moved = ranges[i];
        size_t at = i;
        for (; at > 0 && ranges[at - 1].start > moved.start; at--)
            ranges[at] = ranges[at - 1];
        ranges[at] = moved;
    }
}

bool usp_range_index_sort(usp_range_index *index, const usp_allocator *allocator) {
    if (index->count > FEW_RANGES)
        return usp_vector_sort(allocator, index);
    sort_by_insertion(index->items, index->count);
    return true;
}

bool usp_range_index_finish(usp_range_index *index, const usp_allocator *allocator) {
    if (!usp_range_index_sort(index, allocator))
        return false;
    usp_indexed_range *ranges = index->items;
    for (size_t i = 0; i < index->count; i++) {
        uint32_t earlier = (uint32_t)i;
        while (earlier && ranges[earlier - 1].end <= ranges[i].end)
            earlier = ranges[earlier - 1].outlasted_by;
        ranges[i].outlasted_by = earlier;
    }
    return true;
}
