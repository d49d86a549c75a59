#include "format/elf/exidx.h"

#include "base/bit_field.h"

#include <unspool/machine.h>

enum {
    ROW_SIZE = 8,
    WORD_SIZE = 4,
    DOUBLE_SIZE = 8,
    EXIDX_CANTUNWIND = 1,
    LAST_STANDARD_PERSONALITY = 2,
    LONG_RELEASE_BASE = 0x204,
};

/* The first byte of each opcode, with its operands zero. */
enum {
    OP_ALLOCATE = 0x40,
    OP_POP_HIGH = 0x80,
    OP_SET_SP = 0x90,
    OP_POP_RANGE = 0xa0,
    OP_FINISH = 0xb0,
    OP_POP_LOW,
    OP_RELEASE_LONG,
    OP_POP_VFP_X, /* the X forms have one more word, as FSTMFDX stores them */
    OP_POP_AUTH_CODE,
    OP_AUTH_BY_SP,
    OP_POP_VFP_X_FROM_D8 = 0xb8,
    OP_POP_WMMX_FROM_10 = 0xc0,
    OP_POP_WMMX = 0xc6,
    OP_POP_WMMX_CONTROL,
    OP_POP_VFP_HIGH,
    OP_POP_VFP,
    OP_POP_VFP_FROM_D8 = 0xd0,
};

static bool is_compact(uint32_t word) {
    return usp_bit_field(word, 31, 1);
}

/* The word at `at` is a signed 31-bit distance from itself. */
static uint32_t target_of(const usp_exidx *table, size_t at) {
    uint32_t word = usp_load_le32(table->bytes.data + at);
    return table->address + (uint32_t)at + (uint32_t)usp_sign_extend(word, 31);
}

static uint32_t start_of(const usp_exidx *table, size_t index) {
    return target_of(table, index * ROW_SIZE) & ~1U; /* without the Thumb bit */
}

bool usp_exidx_find(const usp_exidx *table, uint64_t address, usp_exidx_entry *entry) {
    size_t total = table->bytes.size / ROW_SIZE;
    size_t index = 0;
    for (size_t count = total; count > 1; count -= count / 2)
        index += start_of(table, index + count / 2) <= address ? count / 2 : 0;
    if (total == 0 || start_of(table, index) > address)
        return false;

    size_t at = index * ROW_SIZE + WORD_SIZE;
    uint32_t word = usp_load_le32(table->bytes.data + at);
    *entry = (usp_exidx_entry){
        .start = start_of(table, index),
        .next_start = index + 1 < total ? start_of(table, index + 1) : UINT32_MAX,
        .kind = is_compact(word) ? USP_EXIDX_INLINE : USP_EXIDX_IN_EXTAB,
        .words_address = is_compact(word) ? table->address + (uint32_t)at : target_of(table, at)};
    if (word == EXIDX_CANTUNWIND)
        entry->kind = USP_EXIDX_CANNOT_UNWIND;
    return address < entry->next_start;
}

static void append_low_bytes(uint32_t word, unsigned count, uint8_t *opcodes, size_t *size) {
    while (count-- > 0)
        opcodes[(*size)++] = (uint8_t)(word >> 8 * count);
}

usp_status usp_ehabi_read_opcodes(usp_bytes words, uint8_t opcodes[USP_EHABI_MAX_OPCODES],
                                  size_t *size, usp_error *err) {
    usp_cursor c = usp_cursor_over("EHABI entry", words);
    uint32_t word = usp_cursor_u32(&c);
    uint32_t personality = usp_bit_field(word, 24, 7);
    uint32_t more_words = 0;
    unsigned first_count = 3;
    if (!is_compact(word)) {
        /* The address of a personality routine. Those of GCC, LLVM and Rust share one layout. */
        word = usp_cursor_u32(&c);
        more_words = usp_bit_field(word, 24, 8);
    } else if (personality > LAST_STANDARD_PERSONALITY) {
        usp_cursor_fail(&c, "the personality routine is unknown");
    } else if (personality != 0) {
        more_words = usp_bit_field(word, 16, 8);
        first_count = 2;
    }
    *size = 0;
    append_low_bytes(word, first_count, opcodes, size);
    while (more_words-- > 0)
        append_low_bytes(usp_cursor_u32(&c), WORD_SIZE, opcodes, size);
    return usp_cursor_check(&c, err);
}

static usp_ehabi_step release(int64_t size) {
    return (usp_ehabi_step){USP_EHABI_RELEASE, size};
}

static usp_ehabi_step pop(uint32_t mask) {
    return (usp_ehabi_step){mask ? USP_EHABI_POP : USP_EHABI_REFUSE, mask};
}

static usp_ehabi_step fail_spare(usp_cursor *c) {
    usp_cursor_fail(c, "an opcode is unknown");
    return release(0);
}

static uint32_t read_low_mask(usp_cursor *c) {
    uint32_t mask = usp_cursor_u8(c);
    if (mask == 0 || mask > 0xf)
        fail_spare(c);
    return mask;
}

static usp_ehabi_step decode_other_registers(usp_cursor *c, uint32_t opcode) {
    switch (opcode) {
    case OP_POP_AUTH_CODE:
        return release(WORD_SIZE);
    case OP_AUTH_BY_SP:
        return release(0);
    case OP_POP_WMMX_CONTROL:
        return release(__builtin_popcount(read_low_mask(c)) * WORD_SIZE);
    case OP_POP_VFP_X:
    case OP_POP_WMMX:
    case OP_POP_VFP_HIGH:
    case OP_POP_VFP:
        return release((usp_bit_field(usp_cursor_u8(c), 0, 4) + 1) * DOUBLE_SIZE +
                       (opcode == OP_POP_VFP_X ? WORD_SIZE : 0));
    default:
        break;
    }
    uint32_t last = usp_bit_field(opcode, 0, 3);
    uint32_t family = opcode - last;
    if (family == OP_POP_VFP_X_FROM_D8)
        return release((last + 1) * DOUBLE_SIZE + WORD_SIZE);
    if (family == OP_POP_WMMX_FROM_10 || family == OP_POP_VFP_FROM_D8)
        return release((last + 1) * DOUBLE_SIZE);
    return fail_spare(c);
}

static usp_ehabi_step decode(usp_cursor *c, uint32_t opcode) {
    uint32_t low_four = usp_bit_field(opcode, 0, 4);
    if (opcode < OP_POP_HIGH) {
        int64_t size = (usp_bit_field(opcode, 0, 6) + 1) * WORD_SIZE;
        return release(opcode < OP_ALLOCATE ? size : -size);
    }
    if (opcode < OP_SET_SP)
        return pop((low_four << 8 | usp_cursor_u8(c)) << 4);
    if (opcode < OP_POP_RANGE)
        return low_four == USP_ARM_SP || low_four == USP_ARM_PC
                   ? fail_spare(c)
                   : (usp_ehabi_step){USP_EHABI_SET_SP, low_four};
    if (opcode < OP_FINISH) {
        uint32_t from_r4 = ((2U << usp_bit_field(opcode, 0, 3)) - 1) << 4;
        return pop(from_r4 | usp_bit_field(opcode, 3, 1) << USP_ARM_LR);
    }
    if (opcode == OP_POP_LOW)
        return pop(read_low_mask(c));
    if (opcode == OP_RELEASE_LONG)
        return release(LONG_RELEASE_BASE +
                       (int64_t)usp_min(usp_cursor_uleb128(c), UINT32_MAX) * WORD_SIZE);
    return decode_other_registers(c, opcode);
}

bool usp_ehabi_next_step(usp_cursor *opcodes, usp_ehabi_step *step) {
    uint8_t opcode = usp_cursor_remaining(opcodes) ? usp_cursor_u8(opcodes) : OP_FINISH;
    if (opcode == OP_FINISH)
        return false;
    *step = decode(opcodes, opcode);
    return !opcodes->failure;
}
