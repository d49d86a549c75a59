/* Reads the fields of Protocol Buffers messages. Specification: protobuf.dev, "Encoding". */
#ifndef USP_FORMAT_PROTOBUF_H
#define USP_FORMAT_PROTOBUF_H

#include "base/cursor.h"

/* The low bits of a field's key say how its value is written. */
enum { USP_WIRE_VARINT, USP_WIRE_8_BYTES, USP_WIRE_SIZED, USP_WIRE_4_BYTES = 5 };
enum { USP_WIRE_TYPE_BITS = 3 };

typedef struct usp_field {
    uint64_t number;
    uint64_t value; /* of a varint; else 0 */
    /* The bytes of a varint, a string, a message or a packed field. A repeated number is thus read
     * in the same way whether it is packed or not. */
    usp_cursor contents;
} usp_field;

/* False at the end of the message, and where it is damaged: the cursor has then failed. */
bool usp_next_field(usp_cursor *message, usp_field *field);

/* Sets `values[N]` to the number in field N, or to 0, for each N below `count`. */
usp_status usp_read_numbers(usp_cursor message, uint64_t *values, size_t count, usp_error *err);

#endif
