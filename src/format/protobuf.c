#include "format/protobuf.h"

bool usp_next_field(usp_cursor *message, usp_field *field) {
    if (usp_cursor_remaining(message) == 0)
        return false;
    uint64_t key = usp_cursor_uleb128(message);
    *field = (usp_field){.number = key >> USP_WIRE_TYPE_BITS};
    if (field->number == 0)
        usp_cursor_fail(message, "a field has no number");
    switch (key & (usp_bit(USP_WIRE_TYPE_BITS) - 1)) {
    case USP_WIRE_VARINT:
        field->contents = *message;
        field->value = usp_cursor_uleb128(message);
        field->contents.size = message->pos;
        break;
    case USP_WIRE_SIZED:
        field->contents = usp_cursor_split(message, usp_cursor_uleb128(message));
        break;
    case USP_WIRE_8_BYTES:
        usp_cursor_skip(message, 8);
        break;
    case USP_WIRE_4_BYTES:
        usp_cursor_skip(message, 4);
        break;
    default:
        usp_cursor_fail(message, "a field is of an unknown type");
    }
    return !message->failure;
}

usp_status usp_read_numbers(usp_cursor message, uint64_t *values, size_t count, usp_error *err) {
    memset(values, 0, count * sizeof *values);
    for (usp_field field; usp_next_field(&message, &field);)
        if (field.number < count)
            values[field.number] = field.value;
    return usp_cursor_check(&message, err);
}
