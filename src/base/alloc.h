/* Allocation through the caller's allocator. Each call returns NULL when memory runs out or a size
 * overflows, and never otherwise. */
#ifndef USP_BASE_ALLOC_H
#define USP_BASE_ALLOC_H

#include <unspool/base.h>

/* Returns a zeroed block. */
void *usp_alloc(const usp_allocator *allocator, size_t count, size_t item_size);
/* Leaves new bytes unset. `block` may be NULL, and is kept on failure. */
void *usp_resize(const usp_allocator *allocator, void *block, size_t count, size_t item_size);
void usp_free(const usp_allocator *allocator, void *block);

char *usp_copy_string(const usp_allocator *allocator, const char *text);

#endif
