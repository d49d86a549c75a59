#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

/* The bytes to ask for: at least 1, since 0 means "free" to an allocator. 0 on overflow. */
static size_t total_size(size_t count, size_t item_size) {
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_size, &size) || size > PTRDIFF_MAX)
        return 0;
    return size ? size : 1;
}

void *usp_alloc(const usp_allocator *allocator, size_t count, size_t item_size) {
    size_t size = total_size(count, item_size);
    if (size == 0)
        return NULL;
    if (!allocator)
        return calloc(1, size); /* leaves fresh pages untouched */
    void *block = allocator->resize(allocator->context, NULL, size);
    return block ? memset(block, 0, size) : NULL;
}

void *usp_resize(const usp_allocator *allocator, void *block, size_t count, size_t item_size) {
    size_t size = total_size(count, item_size);
    if (size == 0)
        return NULL;
    return allocator ? allocator->resize(allocator->context, block, size) : realloc(block, size);
}

void usp_free(const usp_allocator *allocator, void *block) {
    if (!allocator)
        free(block);
    else if (block)
        allocator->resize(allocator->context, block, 0);
}

char *usp_copy_string(const usp_allocator *allocator, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = usp_resize(allocator, NULL, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}
