/* Reads a runtime's structures from a target. Failure is sticky, as a cursor's is: follow a chain
 * of pointers, then check once. Every field of a null object reads as 0, and is no failure. */
#ifndef USP_RUNTIME_READER_H
#define USP_RUNTIME_READER_H

#include "machine/memory.h"

typedef struct usp_reader {
    const usp_memory *memory;
    uint8_t word_size;
    bool has_failed;
} usp_reader;

/* An unsigned field of 1 to 8 bytes. */
static inline uint64_t usp_read_field(usp_reader *r, uint64_t object, uint64_t offset,
                                      size_t size) {
    uint64_t value = 0;
    if (object)
        r->has_failed |= !usp_memory_read_uint(r->memory, object + offset, size, &value);
    return value;
}

static inline uint64_t usp_read_word(usp_reader *r, uint64_t object, uint64_t offset) {
    return usp_read_field(r, object, offset, r->word_size);
}

static inline uint32_t usp_read_u32(usp_reader *r, uint64_t object, uint64_t offset) {
    return (uint32_t)usp_read_field(r, object, offset, sizeof(uint32_t));
}

static inline uint8_t usp_read_u8(usp_reader *r, uint64_t object, uint64_t offset) {
    return (uint8_t)usp_read_field(r, object, offset, sizeof(uint8_t));
}

/* Returns whether this and all earlier reads have succeeded. */
static inline bool usp_read_bytes(usp_reader *r, uint64_t address, void *buffer, size_t size) {
    r->has_failed = r->has_failed || !usp_memory_read(r->memory, address, buffer, size);
    return !r->has_failed;
}

#endif
