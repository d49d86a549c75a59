#include "base/vector.h"

#include "base/bytes.h"

enum { FIRST_CAPACITY = 8 };

bool usp_vector_grow(const usp_allocator *allocator, void *items, size_t *capacity, size_t total,
                     size_t item_size) {
    size_t grown = (size_t)usp_max(total, usp_max(*capacity * 2, FIRST_CAPACITY));
    void *block = NULL;
    memcpy(&block, items, sizeof block);
    block = usp_resize(allocator, block, grown, item_size);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return true;
}
