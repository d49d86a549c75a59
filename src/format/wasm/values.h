/* The numbers and names that both a module's sections and its code are made of. */
#ifndef USP_FORMAT_WASM_VALUES_H
#define USP_FORMAT_WASM_VALUES_H

#include "base/cursor.h"

static inline uint32_t usp_wasm_take_u32(usp_cursor *c) {
    uint64_t value = usp_cursor_uleb128(c);
    if (value > UINT32_MAX)
        usp_cursor_fail(c, "a number is too large");
    return c->failure ? 0 : (uint32_t)value;
}

/* The length of a vector, each of whose items takes a byte at least. */
static inline uint32_t usp_wasm_take_count(usp_cursor *c) {
    uint32_t count = usp_wasm_take_u32(c);
    return usp_cursor_require(c, count) ? count : 0;
}

static inline usp_bytes usp_wasm_take_name(usp_cursor *c) {
    return usp_cursor_bytes(c, usp_wasm_take_u32(c));
}

#endif
