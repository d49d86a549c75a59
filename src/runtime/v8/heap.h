/* Objects on V8's heap. The collector may have moved or freed an object since its address was
 * taken, so each is known only together with its type. Whatever cannot be read is the null object,
 * and every field of that is 0 or null too: follow a chain of fields, then check once. */
#ifndef USP_RUNTIME_V8_HEAP_H
#define USP_RUNTIME_V8_HEAP_H

#include "base/buffer.h"
#include "machine/memory.h"
#include "runtime/v8/layout.h"

typedef struct usp_v8_heap {
    const usp_v8_layout *layout;
    const usp_memory *memory;
    const usp_allocator *allocator;
} usp_v8_heap;

typedef struct usp_v8_object {
    uint64_t address; /* without its tag; 0 for the null object */
    uint32_t type;
} usp_v8_object;

static inline bool usp_v8_is_pointer(uint64_t word) {
    enum { TAG_MASK = 7, TAG = 1, ADDRESS_BITS = 56 };
    return (word & TAG_MASK) == TAG && word > TAG && word >> ADDRESS_BITS == 0;
}

/* A small integer is the upper half of a word whose lower half is 0. */
static inline bool usp_v8_is_integer(uint64_t word) {
    return (uint32_t)word == 0;
}

static inline int32_t usp_v8_integer(uint64_t word) {
    return (int32_t)(word >> 32);
}

/* The object that a strong or a weak pointer leads to, at its new place if it has just moved. */
usp_v8_object usp_v8_follow(const usp_v8_heap *heap, uint64_t word);

/* An unsigned field of 1 to 8 bytes. */
uint64_t usp_v8_read(const usp_v8_heap *heap, usp_v8_object object, uint64_t offset, size_t size);

static inline uint64_t usp_v8_word(const usp_v8_heap *heap, usp_v8_object object, uint64_t offset) {
    return usp_v8_read(heap, object, offset, USP_V8_WORD);
}

static inline usp_v8_object usp_v8_field(const usp_v8_heap *heap, usp_v8_object object,
                                         uint64_t offset) {
    return usp_v8_follow(heap, usp_v8_word(heap, object, offset));
}

/* The object if it has that type, and else the null object. */
static inline usp_v8_object usp_v8_as(usp_v8_object object, uint32_t type) {
    return object.type == type ? object : (usp_v8_object){0};
}

/* The length of any array: the count of its words, or of its bytes. */
uint32_t usp_v8_length(const usp_v8_heap *heap, usp_v8_object array);

/* A word of an array, or 0 if it has none at that index. */
uint64_t usp_v8_element(const usp_v8_heap *heap, usp_v8_object array, uint64_t index);

/* Copies memory into `buffer`. Empty if it cannot be read, or is too large to be believed. */
usp_bytes usp_v8_copy(const usp_v8_heap *heap, uint64_t address, uint64_t size, usp_buffer *buffer);

/* Copies the contents of an array of bytes, as usp_v8_copy does. Empty for any other object. */
usp_bytes usp_v8_copy_bytes(const usp_v8_heap *heap, usp_v8_object array, usp_buffer *buffer);

/* The length in UTF-16 units; 0 for an object that is no string. */
uint32_t usp_v8_string_length(const usp_v8_heap *heap, usp_v8_object string);

bool usp_v8_read_string(const usp_v8_heap *heap, usp_v8_object string, uint32_t from,
                        uint32_t count, uint16_t *units);

#endif
