#include "format/pe/arm64_unwind.h"

#include "base/bit_field.h"

enum {
    WORD_SIZE = 8,
    STACK_UNIT = 16,
    FIRST_SAVED = USP_AARCH64_X0 + 19,
    NONE = USP_ARM64_NO_REGISTER,
};

/* The kinds of register that save_any_reg takes. */
enum {
    ANY_X,
    ANY_D,
    ANY_Q,
    ANY_SCALABLE,
};

usp_status usp_arm64_unwind_read(const usp_pe *pe, usp_pe_function function,
                                 usp_arm64_unwind *unwind, usp_error *err) {
    if (usp_bit_field(function.unwind, 0, 2) != 0)
        return usp_arm64_unwind_unpack(function.unwind, unwind, err);
    usp_cursor c = usp_cursor_over("unwind data", usp_pe_bytes_at(pe, function.unwind));
    uint32_t header = usp_cursor_u32(&c);
    if (usp_bit_field(header, 18, 2) != 0)
        return usp_fail(err, USP_E_UNSUPPORTED, "the unwind data is of an unknown version");
    uint32_t epilogues = usp_bit_field(header, 22, 5);
    uint32_t code_words = usp_bit_field(header, 27, 5);
    if (epilogues == 0 && code_words == 0) {
        uint32_t extension = usp_cursor_u32(&c);
        epilogues = usp_bit_field(extension, 0, 16);
        code_words = usp_bit_field(extension, 16, 8);
    }
    unwind->instruction_count = usp_bit_field(header, 0, 18);
    unwind->ends_with_epilogue = usp_bit_field(header, 21, 1);
    unwind->last_epilogue_codes = epilogues;
    unwind->epilogues =
        usp_cursor_array(&c, unwind->ends_with_epilogue ? 0 : epilogues, sizeof(uint32_t));
    unwind->codes = usp_cursor_array(&c, code_words, sizeof(uint32_t));
    return usp_cursor_check(&c, err);
}

static usp_arm64_code stored(uint32_t first, uint32_t second, uint32_t words) {
    return (usp_arm64_code){
        .first = (uint8_t)first, .second = (uint8_t)second, .offset = words * WORD_SIZE};
}

/* A store that first moves sp down. */
static usp_arm64_code pushed(uint32_t first, uint32_t second, uint32_t words) {
    return (usp_arm64_code){
        .first = (uint8_t)first, .second = (uint8_t)second, .release = words * WORD_SIZE};
}

static usp_arm64_code allocated(uint32_t units) {
    return pushed(NONE, NONE, units * (STACK_UNIT / WORD_SIZE));
}

static usp_arm64_code decode_one_byte(uint32_t bits) {
    uint32_t low_five = usp_bit_field(bits, 0, 5);
    uint32_t low_six = usp_bit_field(bits, 0, 6);
    if (bits < USP_ARM64_SAVE_R19R20_X)
        return allocated(low_five);
    if (bits < USP_ARM64_SAVE_FPLR)
        return pushed(FIRST_SAVED, FIRST_SAVED + 1, low_five);
    if (bits < USP_ARM64_SAVE_FPLR_X)
        return stored(USP_AARCH64_FP, USP_AARCH64_LR, low_six);
    return pushed(USP_AARCH64_FP, USP_AARCH64_LR, low_six + 1);
}

static usp_arm64_code decode_two_bytes(uint32_t operation, uint32_t bits) {
    uint32_t low_five = usp_bit_field(bits, 0, 5);
    uint32_t low_six = usp_bit_field(bits, 0, 6);
    uint32_t number = FIRST_SAVED + usp_bit_field(bits, 6, 4);
    if (operation < USP_ARM64_SAVE_REGP)
        return allocated(usp_bit_field(bits, 0, 11));
    if (operation < USP_ARM64_SAVE_REGP_X)
        return stored(number, number + 1, low_six);
    if (operation < USP_ARM64_SAVE_REG)
        return pushed(number, number + 1, low_six + 1);
    if (operation < USP_ARM64_SAVE_REG_X)
        return stored(number, NONE, low_six);
    if (operation < USP_ARM64_SAVE_LRPAIR)
        return pushed(FIRST_SAVED + usp_bit_field(bits, 5, 4), NONE, low_five + 1);
    if (operation < USP_ARM64_SAVE_FREGP)
        return stored(FIRST_SAVED + 2 * usp_bit_field(bits, 6, 3), USP_AARCH64_LR, low_six);
    if (operation >= USP_ARM64_SAVE_FREGP_X && operation < USP_ARM64_SAVE_FREG)
        return pushed(NONE, NONE, low_six + 1);
    return pushed(NONE, NONE, operation == USP_ARM64_SAVE_FREG_X ? low_five + 1 : 0);
}

static usp_arm64_code decode_any_register(usp_cursor *c) {
    uint32_t bits = usp_cursor_u16(c);
    if (usp_bit_field(bits, 15, 1)) /* reserved */
        usp_cursor_fail(c, "an unwind code is unknown");
    uint32_t kind = usp_bit_field(bits, 6, 2);
    uint32_t count = usp_bit_field(bits, 0, 6);
    bool is_pair = usp_bit_field(bits, 14, 1);
    bool moves_sp = kind != ANY_SCALABLE && usp_bit_field(bits, 13, 1);
    uint32_t first = kind == ANY_X ? usp_bit_field(bits, 8, 5) : NONE;
    uint32_t second = kind == ANY_X && is_pair ? first + 1 : NONE;
    if (moves_sp)
        return pushed(first, second, 2 * (count + 1));
    return stored(first, second, is_pair ? 2 * count : count);
}

/* The operands that follow a code's first byte are big-endian. */
static usp_arm64_code decode(usp_cursor *c, uint32_t operation) {
    if (operation < USP_ARM64_ALLOC_M)
        return decode_one_byte(operation);
    if (operation < USP_ARM64_ALLOC_L)
        return decode_two_bytes(operation, operation << 8 | usp_cursor_u8(c));
    if (operation == USP_ARM64_ALLOC_L)
        return allocated((uint32_t)usp_cursor_uint(c, 3));
    if (operation == USP_ARM64_ADD_FP)
        return stored(NONE, NONE, usp_cursor_u8(c));
    if (operation == USP_ARM64_SAVE_ANY_REG)
        return decode_any_register(c);
    if (operation >= USP_ARM64_SPARE && operation < USP_ARM64_PAC_SIGN_LR)
        usp_cursor_skip(c, 1 + operation - USP_ARM64_SPARE); /* operands of one to four bytes */
    if (operation > USP_ARM64_CLEAR_UNWOUND_TO_CALL && operation < USP_ARM64_SPARE)
        usp_cursor_fail(c, "an unwind code is unknown");
    return allocated(0);
}

bool usp_arm64_next_code(usp_cursor *codes, usp_arm64_code *code) {
    if (usp_cursor_remaining(codes) == 0)
        return false;
    uint8_t operation = usp_cursor_u8(codes);
    *code = decode(codes, operation);
    code->operation = operation;
    if ((code->first != NONE && code->first > USP_AARCH64_LR) ||
        (code->second != NONE && code->second > USP_AARCH64_LR))
        usp_cursor_fail(codes, "an unwind code names no register");
    return operation != USP_ARM64_END && !codes->failure;
}

/* Passes over the codes of at most `limit` instructions of a prologue or epilogue, and counts. */
static uint32_t skip_instructions(usp_cursor *codes, uint32_t limit) {
    uint32_t count = 0;
    usp_cursor ahead = *codes;
    usp_arm64_code code;
    while (count < limit && usp_arm64_next_code(&ahead, &code) &&
           code.operation != USP_ARM64_END_C) {
        count += code.operation < USP_ARM64_TRAP_FRAME ||
                 code.operation > USP_ARM64_CLEAR_UNWOUND_TO_CALL;
        *codes = ahead;
    }
    return count;
}

static usp_cursor codes_from(const usp_arm64_unwind *unwind, uint32_t index) {
    usp_cursor codes = usp_cursor_at("unwind codes", unwind->codes, index);
    codes.big_endian = true;
    return codes;
}

static uint32_t count_instructions(usp_cursor codes) {
    return skip_instructions(&codes, UINT32_MAX);
}

/* The last epilogue that starts at or before the instruction. */
static bool find_epilogue(const usp_arm64_unwind *unwind, uint32_t instruction, uint32_t *start,
                          usp_cursor *codes) {
    if (unwind->ends_with_epilogue) {
        *codes = codes_from(unwind, unwind->last_epilogue_codes);
        uint32_t size = count_instructions(*codes) + 1; /* the end code stands for the return */
        *start = unwind->instruction_count - size;
        return size <= unwind->instruction_count && *start <= instruction;
    }
    for (size_t end = unwind->epilogues.size; end > 0; end -= sizeof(uint32_t)) {
        uint32_t scope = usp_load_le32(unwind->epilogues.data + end - sizeof(uint32_t));
        *start = usp_bit_field(scope, 0, 18);
        if (*start <= instruction) {
            *codes = codes_from(unwind, usp_bit_field(scope, 22, 10));
            return true;
        }
    }
    return false;
}

usp_cursor usp_arm64_codes_at(const usp_arm64_unwind *unwind, uint32_t instruction) {
    usp_cursor prologue = codes_from(unwind, 0);
    uint32_t prologue_size = count_instructions(prologue);
    if (instruction < prologue_size) {
        skip_instructions(&prologue, prologue_size - instruction);
        return prologue;
    }
    uint32_t start = 0;
    usp_cursor epilogue;
    if (find_epilogue(unwind, instruction, &start, &epilogue) &&
        skip_instructions(&epilogue, instruction - start) == instruction - start)
        return epilogue;
    return prologue;
}
