/* Decodes WebAssembly instructions as far as their length and their first operand: those of
 * WebAssembly 3.0, the older form of exceptions, atomics and wide arithmetic. */
#ifndef USP_FORMAT_WASM_CODE_H
#define USP_FORMAT_WASM_CODE_H

#include "format/wasm/values.h"

/* The opcodes that unspool looks for or writes. */
enum {
    USP_WASM_BLOCK = 0x02,
    USP_WASM_LOOP = 0x03,
    USP_WASM_IF = 0x04,
    USP_WASM_TRY = 0x06,
    USP_WASM_RETHROW = 0x09,
    USP_WASM_END = 0x0b,
    USP_WASM_BR = 0x0c,
    USP_WASM_BR_IF = 0x0d,
    USP_WASM_BR_TABLE = 0x0e,
    USP_WASM_RETURN = 0x0f,
    USP_WASM_CALL = 0x10,
    USP_WASM_CALL_INDIRECT = 0x11,
    USP_WASM_RETURN_CALL = 0x12,
    USP_WASM_RETURN_CALL_INDIRECT = 0x13,
    USP_WASM_CALL_REF = 0x14,
    USP_WASM_RETURN_CALL_REF = 0x15,
    USP_WASM_DELEGATE = 0x18,
    USP_WASM_SELECT = 0x1b,
    USP_WASM_TRY_TABLE = 0x1f,
    USP_WASM_LOCAL_GET = 0x20,
    USP_WASM_LOCAL_SET = 0x21,
    USP_WASM_LOCAL_TEE = 0x22,
    USP_WASM_GLOBAL_GET = 0x23,
    USP_WASM_GLOBAL_SET = 0x24,
    USP_WASM_I32_LOAD = 0x28,
    USP_WASM_I64_LOAD = 0x29,
    USP_WASM_I32_STORE = 0x36,
    USP_WASM_I64_STORE = 0x37,
    USP_WASM_MEMORY_SIZE = 0x3f,
    USP_WASM_MEMORY_GROW = 0x40,
    USP_WASM_I32_CONST = 0x41,
    USP_WASM_I64_CONST = 0x42,
    USP_WASM_I32_EQZ = 0x45,
    USP_WASM_I32_EQ = 0x46,
    USP_WASM_I32_LT_U = 0x49,
    USP_WASM_I64_GT_S = 0x55,
    USP_WASM_I32_ADD = 0x6a,
    USP_WASM_I32_SUB = 0x6b,
    USP_WASM_I32_MUL = 0x6c,
    USP_WASM_I32_AND = 0x71,
    USP_WASM_I32_SHR_U = 0x76,
    USP_WASM_I64_SUB = 0x7d,
    USP_WASM_I32_WRAP_I64 = 0xa7,
    USP_WASM_I64_EXTEND_I32_U = 0xad,
    USP_WASM_BR_ON_NULL = 0xd5,
    USP_WASM_BR_ON_NON_NULL = 0xd6,
    USP_WASM_GC_PREFIX = 0xfb,

    USP_WASM_NO_RESULT = 0x40, /* the type of a block */
};

typedef struct usp_wasm_instruction {
    size_t position; /* in the cursor */
    uint8_t opcode;  /* or its prefix */
    int64_t operand; /* the first, if it is an index or an integer */
} usp_wasm_instruction;

/* False for an unknown instruction and at the end of the data. Both fail the cursor. */
bool usp_wasm_decode(usp_cursor *c, usp_wasm_instruction *instruction);

/* Passes over a value type, and returns its first byte. */
uint8_t usp_wasm_take_value_type(usp_cursor *c);

/* Passes over the start of a body. Returns how many locals it declares. */
uint64_t usp_wasm_take_locals(usp_cursor *c);

static inline bool usp_wasm_opens_block(uint8_t opcode) {
    return (opcode >= USP_WASM_BLOCK && opcode <= USP_WASM_IF) || opcode == USP_WASM_TRY ||
           opcode == USP_WASM_TRY_TABLE;
}

static inline bool usp_wasm_closes_block(uint8_t opcode) {
    return opcode == USP_WASM_END || opcode == USP_WASM_DELEGATE;
}

/* Tail calls do not count, since they do not come back. */
static inline bool usp_wasm_is_call(uint8_t opcode) {
    return opcode == USP_WASM_CALL || opcode == USP_WASM_CALL_INDIRECT ||
           opcode == USP_WASM_CALL_REF;
}

#endif
