/* Builds Protocol Buffers messages. A failure to allocate is sticky, as a cursor's failure is.
 * Specification: protobuf.dev, "Encoding". Start one with its allocator set. */
#ifndef USP_OUTPUT_PROTOBUF_H
#define USP_OUTPUT_PROTOBUF_H

#include "base/bytes.h"
#include "base/vector.h"

#include <stdio.h>

typedef struct usp_message {
    const usp_allocator *allocator;
    USP_VECTOR(uint8_t) bytes;
    bool has_failed;
} usp_message;

/* With no field number, as within a packed field. */
static inline void usp_message_add_varint(usp_message *message, uint64_t value) {
    enum { LONGEST_VARINT = 10 };
    if (!usp_vector_reserve(message->allocator, &message->bytes,
                            message->bytes.count + LONGEST_VARINT)) {
        message->has_failed = true;
        return;
    }
    uint8_t *bytes = message->bytes.items;
    size_t size = message->bytes.count;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    message->bytes.count = size;
}

/* 0 is left out, being the default. */
void usp_message_add_number(usp_message *message, unsigned field, uint64_t value);
void usp_message_add_fixed(usp_message *message, unsigned field, uint64_t value);
void usp_message_add_bytes(usp_message *message, unsigned field, usp_bytes bytes);
/* Adds `inner` as a message or a packed field, and empties it. */
void usp_message_add_inner(usp_message *message, unsigned field, usp_message *inner);
/* Bytes that are not UTF-8 become U+FFFD, since readers may refuse them. */
void usp_message_add_string(usp_message *message, unsigned field, const char *text);

/* Writes what has been added, and empties the message. */
void usp_message_flush(usp_message *message, FILE *out);
void usp_message_deinit(usp_message *message);

#endif
