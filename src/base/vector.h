/* A growable, typed array. All zero is empty. The macros evaluate `vector` more than once; those
 * that allocate return false when memory runs out, and leave the vector as it was. */
#ifndef USP_BASE_VECTOR_H
#define USP_BASE_VECTOR_H

#include "base/alloc.h"

#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression): takes types, pointers too */
#define USP_VECTOR(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define usp_vector_reserve(allocator, vector, total)                                               \
    ((total) <= (vector)->capacity ||                                                              \
     usp_vector_grow(allocator, &(vector)->items, &(vector)->capacity, total,                      \
                     sizeof *(vector)->items))

/* Copies `added` items to the end. */
#define usp_vector_append(allocator, vector, source, added)                                        \
    ((added) == 0 ||                                                                               \
     (usp_vector_reserve(allocator, vector, (vector)->count + (added)) &&                          \
      (memcpy((vector)->items + (vector)->count, source, (added) * sizeof *(vector)->items),       \
       (vector)->count += (added), true)))
/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression) */

#define usp_vector_push(allocator, vector, ...)                                                    \
    (usp_vector_reserve(allocator, vector, (vector)->count + 1) &&                                 \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

#define usp_vector_deinit(allocator, vector)                                                       \
    (usp_free(allocator, (void *)(vector)->items), (vector)->items = NULL,                         \
     (vector)->count = (vector)->capacity = 0)

/* For the macros. `items` points to the vector's pointer, whatever its type. */
bool usp_vector_grow(const usp_allocator *allocator, void *items, size_t *capacity, size_t total,
                     size_t item_size);

#endif
