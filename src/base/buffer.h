/* Bytes that are owned, and can grow. */
#ifndef USP_BASE_BUFFER_H
#define USP_BASE_BUFFER_H

#include "base/bytes.h"
#include "base/vector.h"

typedef USP_VECTOR(uint8_t) usp_buffer;

static inline usp_bytes usp_buffer_bytes(const usp_buffer *buffer) {
    return (usp_bytes){buffer->items, buffer->count};
}

#endif
