/* The one reader of untrusted bytes. Its failure is sticky: read a whole record, then check once,
 * before any value sizes, indexes or is stored. After a failure every read yields 0 and nothing
 * remains, so loops over the remaining bytes stop. */
#ifndef USP_BASE_CURSOR_H
#define USP_BASE_CURSOR_H

#include "base/bytes.h"
#include "base/error.h"

typedef struct usp_cursor {
    const char *name;    /* static, for errors */
    const uint8_t *data; /* borrowed */
    size_t size, pos;    /* pos <= size, so size - pos cannot wrap */
    bool big_endian;
    const char *failure; /* static */
    size_t failed_at;
} usp_cursor;

static inline usp_cursor usp_cursor_over(const char *name, usp_bytes bytes) {
    return (usp_cursor){.name = name, .data = bytes.data, .size = bytes.size};
}

/* Keeps the first failure only. */
static inline void usp_cursor_fail(usp_cursor *c, const char *why) {
    if (!c->failure) {
        c->failure = why;
        c->failed_at = c->pos;
    }
    c->pos = c->size;
}

static inline usp_status usp_cursor_check(const usp_cursor *c, usp_error *err) {
    return c->failure ? usp_fail_at(err, USP_E_MALFORMED, c->name, c->failed_at, c->failure)
                      : USP_OK;
}

static inline size_t usp_cursor_remaining(const usp_cursor *c) {
    return c->size - c->pos;
}

/* Whether `count` more bytes are there; fails the cursor if not. */
static inline bool usp_cursor_require(usp_cursor *c, uint64_t count) {
    if (count <= c->size - c->pos)
        return true;
    usp_cursor_fail(c, "data ends early");
    return false;
}

static inline void usp_cursor_seek(usp_cursor *c, uint64_t pos) {
    if (pos > c->size || c->failure)
        usp_cursor_fail(c, "an offset lies outside the data");
    else
        c->pos = (size_t)pos;
}

static inline usp_cursor usp_cursor_at(const char *name, usp_bytes bytes, uint64_t pos) {
    usp_cursor c = usp_cursor_over(name, bytes);
    usp_cursor_seek(&c, pos);
    return c;
}

static inline void usp_cursor_skip(usp_cursor *c, uint64_t count) {
    if (usp_cursor_require(c, count))
        c->pos += (size_t)count;
}

/* Skips to a multiple of `alignment`, a power of two. The data may end without its last padding. */
static inline void usp_cursor_align(usp_cursor *c, size_t alignment) {
    c->pos += (size_t)usp_min((0 - c->pos) & (alignment - 1), usp_cursor_remaining(c));
}

static inline usp_bytes usp_cursor_bytes(usp_cursor *c, uint64_t count) {
    if (!usp_cursor_require(c, count) || count == 0)
        return (usp_bytes){0};
    c->pos += (size_t)count;
    return (usp_bytes){c->data + c->pos - count, (size_t)count};
}

/* The bytes of `count` items, with no overflow in the product. */
static inline usp_bytes usp_cursor_array(usp_cursor *c, uint64_t count, size_t item_size) {
    uint64_t size = 0;
    return usp_cursor_bytes(c, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* Passes over `count` bytes, and returns a cursor confined to them that keeps their offsets. */
static inline usp_cursor usp_cursor_split(usp_cursor *c, uint64_t count) {
    size_t start = c->pos;
    usp_cursor_skip(c, count);
    usp_cursor part = *c;
    part.size = c->pos;
    part.pos = c->failure ? c->pos : start;
    return part;
}

static inline uint8_t usp_cursor_u8(usp_cursor *c) {
    return usp_cursor_require(c, 1) ? c->data[c->pos++] : 0;
}

static inline uint16_t usp_cursor_u16(usp_cursor *c) {
    if (!usp_cursor_require(c, 2))
        return 0;
    uint16_t value = usp_load_le16(c->data + c->pos);
    c->pos += 2;
    return c->big_endian ? __builtin_bswap16(value) : value;
}

static inline uint32_t usp_cursor_u32(usp_cursor *c) {
    if (!usp_cursor_require(c, 4))
        return 0;
    uint32_t value = usp_load_le32(c->data + c->pos);
    c->pos += 4;
    return c->big_endian ? __builtin_bswap32(value) : value;
}

static inline uint64_t usp_cursor_u64(usp_cursor *c) {
    if (!usp_cursor_require(c, 8))
        return 0;
    uint64_t value = usp_load_le64(c->data + c->pos);
    c->pos += 8;
    return c->big_endian ? __builtin_bswap64(value) : value;
}

/* An unsigned integer of 1 to 8 bytes; any other width fails. */
static inline uint64_t usp_cursor_uint(usp_cursor *c, size_t width) {
    if (width == 4)
        return usp_cursor_u32(c);
    if (width == 8)
        return usp_cursor_u64(c);
    if (width == 0 || width > 8)
        usp_cursor_fail(c, "an integer has an impossible width");
    usp_bytes bytes = usp_cursor_bytes(c, width);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[c->big_endian ? i : bytes.size - 1 - i];
    return value;
}

static inline int64_t usp_cursor_int(usp_cursor *c, size_t width) {
    uint64_t value = usp_cursor_uint(c, width);
    return c->failure || width == 0 || width > 8 ? 0 : usp_sign_extend(value, (unsigned)width * 8);
}

/* Reads a LEB128 number of any length. `bits` receives how many bits it had, at most 64. */
uint64_t usp_cursor_long_leb128(usp_cursor *c, unsigned *bits);

static inline uint64_t usp_cursor_uleb128(usp_cursor *c) {
    if (c->pos < c->size && c->data[c->pos] < 0x80)
        return c->data[c->pos++];
    if (usp_cursor_remaining(c) >= 2 && c->data[c->pos + 1] < 0x80) {
        c->pos += 2;
        return (c->data[c->pos - 2] & 0x7fU) | (unsigned)c->data[c->pos - 1] << 7;
    }
    unsigned bits = 0;
    return usp_cursor_long_leb128(c, &bits);
}

static inline int64_t usp_cursor_sleb128(usp_cursor *c) {
    if (c->pos < c->size && c->data[c->pos] < 0x80)
        return usp_sign_extend(c->data[c->pos++], 7);
    unsigned bits = 64;
    uint64_t value = usp_cursor_long_leb128(c, &bits);
    return usp_sign_extend(value, bits);
}

/* A terminated string, borrowed; "" on failure. */
const char *usp_cursor_string(usp_cursor *c);

#endif
