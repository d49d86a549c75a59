/* A borrowed run of bytes, and loads from bytes that are already known to be in bounds. */
#ifndef USP_BASE_BYTES_H
#define USP_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define USP_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define USP_ALWAYS_INLINE inline __attribute__((always_inline))

typedef struct usp_bytes {
    const uint8_t *data;
    size_t size;
} usp_bytes;

static inline uint64_t usp_min(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t usp_max(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* `value` * `part` / `whole`, rounded down, for a part of at most the whole. The result is exact if
 * the whole fits 32 bits or equals the value, and is 0 if the whole is 0. */
static inline uint64_t usp_scale(uint64_t value, uint64_t part, uint64_t whole) {
    if (part >= whole)
        return whole ? value : 0;
    uint64_t rest = value % whole;
    if (whole <= UINT32_MAX)
        return value / whole * part + rest * part / whole;
    double of_rest = (double)rest / (double)whole * (double)part;
    return value / whole * part + (of_rest < (double)part ? (uint64_t)of_rest : part);
}

static inline uint64_t usp_bit(unsigned number) {
    return (uint64_t)1 << number;
}

/* The number of the lowest set bit; `mask` is not 0. */
static inline unsigned usp_lowest_bit(uint64_t mask) {
    return (unsigned)__builtin_ctzll(mask);
}

/* The low `bits` bits (1 to 64) of `value`, as a signed number. */
static inline int64_t usp_sign_extend(uint64_t value, unsigned bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* False, and an empty slice, unless all of the range lies in `bytes`. */
static inline bool usp_bytes_slice(usp_bytes bytes, uint64_t offset, uint64_t size,
                                   usp_bytes *slice) {
    if (!bytes.data || offset > bytes.size || size > bytes.size - offset) {
        *slice = (usp_bytes){0};
        return false;
    }
    *slice = (usp_bytes){bytes.data + offset, (size_t)size};
    return true;
}

/* As much of the range as lies in `bytes`. */
static inline usp_bytes usp_bytes_clip(usp_bytes bytes, uint64_t offset, uint64_t size) {
    if (offset >= bytes.size)
        return (usp_bytes){0};
    return (usp_bytes){bytes.data + offset, (size_t)usp_min(size, bytes.size - offset)};
}

static inline bool usp_bytes_start_with(usp_bytes bytes, const void *prefix, size_t size) {
    return bytes.size >= size && memcmp(bytes.data, prefix, size) == 0;
}

/* The string at `offset`, or NULL unless it ends within `bytes`. */
static inline const char *usp_bytes_string(usp_bytes bytes, uint64_t offset) {
    usp_bytes rest = usp_bytes_clip(bytes, offset, UINT64_MAX);
    return rest.size && memchr(rest.data, 0, rest.size) ? (const char *)rest.data : NULL;
}

/* A table of strings up to its last terminator. Every offset into the result starts a string, so
 * reading one needs no search for its end. */
static inline usp_bytes usp_bytes_whole_strings(usp_bytes table) {
    while (table.size && table.data[table.size - 1] != 0)
        table.size--;
    return table;
}

enum { USP_CACHE_LINE = 64, USP_SMALLEST_PAGE = 4096 };

/* The offset may lead anywhere, since prefetching never faults. GCC drops a call to a function that
 * only prefetches, so each such function must be inlined. */
static USP_ALWAYS_INLINE void usp_prefetch(const void *base, uint64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset));
}

static inline uint16_t usp_load_le16(const uint8_t *p) {
    return (uint16_t)(p[0] | p[1] << 8);
}

static inline uint32_t usp_load_le32(const uint8_t *p) {
    return p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
}

static inline uint64_t usp_load_le64(const uint8_t *p) {
    return usp_load_le32(p) | (uint64_t)usp_load_le32(p + 4) << 32;
}

/* Stores the low `size` bytes of `value`, 8 at most. */
static inline void usp_store_le(uint8_t *p, size_t size, uint64_t value) {
#pragma GCC unroll 8 /* so that a constant size makes one store */
    for (size_t i = 0; i < size; i++)
        p[i] = (uint8_t)(value >> 8 * i);
}

#endif
