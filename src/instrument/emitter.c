#include "instrument/emitter.h"

enum {
    MORE = 0x80,
    SIGN = 0x40,
    SIZE_FIELD = 5, /* bytes: a padded number can be filled in later */
    WORD_ALIGNMENT = 2,
};

void usp_emit_bytes(usp_emitter *e, const void *data, size_t size) {
    e->has_failed |= !usp_vector_append(e->plan->wasm->allocator, &e->bytes, data, size);
}

void usp_emit_byte(usp_emitter *e, uint8_t byte) {
    e->has_failed |= !usp_vector_push(e->plan->wasm->allocator, &e->bytes, byte);
}

void usp_emit_unsigned(usp_emitter *e, uint64_t value) {
    for (; value >= MORE; value >>= 7)
        usp_emit_byte(e, (uint8_t)(value | MORE));
    usp_emit_byte(e, (uint8_t)value);
}

static void emit_signed(usp_emitter *e, int64_t value) {
    for (; value < -SIGN || value >= SIGN; value >>= 7)
        usp_emit_byte(e, (uint8_t)(value | MORE));
    usp_emit_byte(e, (uint8_t)(value & (MORE - 1)));
}

size_t usp_emit_open_sized(usp_emitter *e) {
    usp_emit_bytes(e, (uint8_t[SIZE_FIELD]){0}, SIZE_FIELD);
    return e->bytes.count;
}

size_t usp_emit_close_sized(usp_emitter *e, size_t start) {
    size_t size = e->bytes.count - start;
    for (unsigned i = 0; !e->has_failed && i < SIZE_FIELD; i++)
        e->bytes.items[start - SIZE_FIELD + i] =
            (uint8_t)((size >> 7 * i & (MORE - 1)) | (i + 1 < SIZE_FIELD ? MORE : 0));
    return size;
}

void usp_emit(usp_emitter *e, uint8_t opcode, uint64_t index) {
    usp_emit_byte(e, opcode);
    usp_emit_unsigned(e, index);
}

void usp_emit_i32(usp_emitter *e, uint32_t value) {
    usp_emit_byte(e, USP_WASM_I32_CONST);
    emit_signed(e, usp_sign_extend(value, 32));
}

void usp_emit_i64(usp_emitter *e, int64_t value) {
    usp_emit_byte(e, USP_WASM_I64_CONST);
    emit_signed(e, value);
}

void usp_emit_access(usp_emitter *e, uint8_t opcode, size_t offset) {
    usp_emit(e, opcode, WORD_ALIGNMENT);
    usp_emit_unsigned(e, e->plan->mailbox.address + offset);
}

void usp_emit_field(usp_emitter *e, size_t offset) {
    usp_emit_i32(e, 0);
    usp_emit_access(e, USP_WASM_I32_LOAD, offset);
}

void usp_emit_locals_and_one(usp_emitter *e, uint32_t groups, usp_bytes declarations) {
    usp_emit_unsigned(e, (uint64_t)groups + 1);
    usp_emit_bytes(e, declarations.data, declarations.size);
    usp_emit_unsigned(e, 1);
    usp_emit_byte(e, USP_WASM_I32);
}
