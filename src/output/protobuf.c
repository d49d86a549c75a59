#include "output/protobuf.h"

#include "base/text.h"
#include "format/protobuf.h"
#include "output/text.h"

static void add_bytes(usp_message *message, const void *data, size_t size) {
    message->has_failed |= !usp_vector_append(message->allocator, &message->bytes, data, size);
}

void usp_message_add_number(usp_message *message, unsigned field, uint64_t value) {
    if (value != 0) {
        usp_message_add_varint(message, field << USP_WIRE_TYPE_BITS | USP_WIRE_VARINT);
        usp_message_add_varint(message, value);
    }
}

void usp_message_add_fixed(usp_message *message, unsigned field, uint64_t value) {
    usp_message_add_varint(message, field << USP_WIRE_TYPE_BITS | USP_WIRE_8_BYTES);
    uint8_t bytes[sizeof value];
    usp_store_le(bytes, sizeof bytes, value);
    add_bytes(message, bytes, sizeof bytes);
}

void usp_message_add_bytes(usp_message *message, unsigned field, usp_bytes bytes) {
    usp_message_add_varint(message, field << USP_WIRE_TYPE_BITS | USP_WIRE_SIZED);
    usp_message_add_varint(message, bytes.size);
    add_bytes(message, bytes.data, bytes.size);
}

void usp_message_add_inner(usp_message *message, unsigned field, usp_message *inner) {
    usp_message_add_bytes(message, field, (usp_bytes){inner->bytes.items, inner->bytes.count});
    message->has_failed |= inner->has_failed;
    inner->bytes.count = 0;
}

void usp_message_add_string(usp_message *message, unsigned field, const char *text) {
    static const char replacement[] = "\xef\xbf\xbd";
    usp_bytes bytes = usp_bytes_of_string(text);
    if (usp_is_plain(text, "")) {
        usp_message_add_bytes(message, field, bytes);
        return;
    }
    usp_message valid = {.allocator = message->allocator};
    for (usp_bytes rest = bytes; rest.size > 0;) {
        uint32_t code_point = 0;
        size_t length = usp_utf8_decode(rest, &code_point);
        if (length)
            add_bytes(&valid, rest.data, length);
        else
            add_bytes(&valid, replacement, strlen(replacement));
        rest = usp_bytes_clip(rest, length ? length : 1, UINT64_MAX);
    }
    usp_message_add_inner(message, field, &valid);
    usp_message_deinit(&valid);
}

void usp_message_flush(usp_message *message, FILE *out) {
    if (message->bytes.count)
        fwrite(message->bytes.items, 1, message->bytes.count, out);
    message->bytes.count = 0;
}

void usp_message_deinit(usp_message *message) {
    usp_vector_deinit(message->allocator, &message->bytes);
}
