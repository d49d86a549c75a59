/* What ARM instructions do. Specification: Arm ARM for ARMv7 (DDI 0406), A5. */
#include "machine/arm_effects.h"

enum {
    PC = USP_ARM_PC,
    WORD = 4,
    UNCONDITIONAL = 15,
};

/* Data-processing operations. */
enum {
    SUB = 2,
    ADD = 4,
    FIRST_TEST = 8,
    LAST_TEST = 11,
    MOV = 13,
    MVN = 15,
};

static unsigned rd_of(uint32_t word) {
    return usp_bit_field(word, 12, 4);
}

static unsigned rn_of(uint32_t word) {
    return usp_bit_field(word, 16, 4);
}

static void decode_data_immediate(usp_arm_decoder *d, uint32_t word) {
    unsigned operation = usp_bit_field(word, 21, 4);
    unsigned rotation = 2 * usp_bit_field(word, 8, 4);
    uint32_t byte = usp_bit_field(word, 0, 8);
    uint32_t value = byte >> rotation | byte << ((32 - rotation) & 31);
    int32_t half = (int32_t)(rn_of(word) << 12 | usp_bit_field(word, 0, 12));
    if (usp_bit_field(word, 20, 5) == 0x10)
        usp_arm_set(d, rd_of(word), USP_NO_REGISTER, half);
    else if (usp_bit_field(word, 20, 5) == 0x14)
        usp_emit(d->out, USP_EFFECT_SET_HIGH, rd_of(word), rd_of(word), half);
    else if (operation >= FIRST_TEST && operation <= LAST_TEST)
        d->out->is_padding = word == 0xe320f000;
    else if (operation == ADD || operation == SUB)
        usp_arm_set(d, rd_of(word), rn_of(word), (int32_t)(operation == ADD ? value : 0 - value));
    else if (operation == MOV || operation == MVN)
        usp_arm_set(d, rd_of(word), USP_NO_REGISTER, (int32_t)(operation == MOV ? value : ~value));
    else
        usp_arm_clobber(d, rd_of(word));
}

static void decode_miscellaneous(usp_arm_decoder *d, uint32_t word) {
    if ((word & 0x0fffffd0) == 0x012fff10) {
        usp_arm_branch_to_register(d, usp_bit_field(word, 5, 1), usp_bit_field(word, 0, 4));
    } else if (usp_bit_field(word, 4, 4) == 7) { /* bkpt, and calls to higher levels */
        d->out->flow = USP_FLOW_STOP;
    } else if (usp_bit_field(word, 7, 1)) { /* multiplies of halfwords */
        usp_arm_clobber(d, rn_of(word));
        usp_arm_clobber(d, usp_bit_field(word, 21, 2) == 2 ? rd_of(word) : USP_NO_REGISTER);
    } else if (rd_of(word) != PC) {
        usp_arm_clobber(d, rd_of(word));
    }
}

static void decode_data_register(usp_arm_decoder *d, uint32_t word) {
    unsigned operation = usp_bit_field(word, 21, 4);
    bool shifts_left = usp_bit_field(word, 4, 3) == 0;
    unsigned shift = usp_bit_field(word, 7, 5);
    unsigned rm = usp_bit_field(word, 0, 4);
    if (operation >= FIRST_TEST && operation <= LAST_TEST) {
        if (!usp_bit_field(word, 20, 1))
            decode_miscellaneous(d, word);
    } else if (operation == MOV && shifts_left && shift == 0) {
        d->out->is_padding = rd_of(word) == rm;
        usp_arm_set(d, rd_of(word), rm, 0);
    } else if ((operation == ADD || operation == SUB) && shifts_left) {
        usp_arm_sum(d, operation == SUB, rd_of(word), rn_of(word), rm, shift);
    } else {
        usp_arm_clobber(d, rd_of(word));
    }
}

static usp_arm_access access_of(uint32_t word, uint32_t offset) {
    bool is_post_indexed = !usp_bit_field(word, 24, 1);
    return (usp_arm_access){.loads = usp_bit_field(word, 20, 1),
                            .is_post_indexed = is_post_indexed,
                            .writes_back = is_post_indexed || usp_bit_field(word, 21, 1),
                            .reg = rd_of(word),
                            .second_reg = USP_NO_REGISTER,
                            .base = rn_of(word),
                            .offset =
                                usp_bit_field(word, 23, 1) ? (int32_t)offset : -(int32_t)offset};
}

static void access_by_register(usp_arm_decoder *d, usp_arm_access access) {
    if (access.writes_back)
        usp_arm_clobber(d, access.base);
    if (!access.loads)
        return;
    usp_emit_clobber(d->out, access.second_reg);
    usp_emit(d->out, USP_EFFECT_LOAD_ENTRY, access.reg, USP_NO_REGISTER, 0);
    if (access.reg == PC)
        d->out->flow = access.base == PC ? USP_FLOW_SWITCH : USP_FLOW_JUMP;
    if (access.reg == PC && access.base == PC)
        d->out->target = d->pc;
}

/* Multiplies, exclusive accesses, and accesses to halfwords and pairs. */
static void decode_extra(usp_arm_decoder *d, uint32_t word) {
    unsigned kind = usp_bit_field(word, 5, 2);
    if (kind == 0 && !usp_bit_field(word, 24, 1)) {
        bool is_long = usp_bit_field(word, 23, 1) || usp_bit_field(word, 21, 3) == 2;
        usp_arm_clobber(d, rn_of(word));
        usp_arm_clobber(d, is_long ? rd_of(word) : USP_NO_REGISTER);
    } else if (kind == 0) {
        if (rd_of(word) != PC)
            usp_arm_clobber(d, rd_of(word));
        if (usp_bit_field(word, 20, 4) == 0xb) /* ldrexd */
            usp_arm_clobber(d, rd_of(word) | 1);
    } else {
        usp_arm_access access =
            access_of(word, usp_bit_field(word, 8, 4) << 4 | usp_bit_field(word, 0, 4));
        if (!access.loads && kind != 1) {
            access.loads = kind == 2;
            access.is_word = true;
            access.second_reg = access.reg | 1;
        }
        if (usp_bit_field(word, 22, 1))
            usp_arm_access_memory(d, access);
        else
            access_by_register(d, access);
    }
}

static void decode_media(usp_arm_decoder *d, uint32_t word) {
    unsigned operation = usp_bit_field(word, 20, 5);
    bool multiplies = operation >> 3 == 2 || operation == 0x18;
    if (operation == 0x1f && usp_bit_field(word, 5, 3) == 7) /* udf */
        d->out->flow = USP_FLOW_STOP;
    else
        usp_arm_clobber(d, multiplies ? rn_of(word) : rd_of(word));
    if (operation == 0x14)
        usp_arm_clobber(d, rd_of(word));
}

static void decode_many(usp_arm_decoder *d, uint32_t word) {
    uint32_t list = usp_bit_field(word, 0, 16);
    int32_t size = WORD * __builtin_popcount(list);
    bool ascends = usp_bit_field(word, 23, 1);
    bool steps_first = usp_bit_field(word, 24, 1);
    int32_t first = (ascends ? 0 : -size) + (ascends == steps_first ? WORD : 0);
    int32_t step = ascends ? size : -size;
    usp_arm_access_many(d, usp_bit_field(word, 20, 1), rn_of(word), list, first,
                        usp_bit_field(word, 21, 1) ? step : 0);
}

static uint32_t branch_target(const usp_arm_decoder *d, uint32_t word) {
    return d->pc + (uint32_t)(WORD * usp_signed_bits(word, 0, 24));
}

static bool decode_unconditional(usp_arm_decoder *d, uint32_t word) {
    unsigned group = usp_bit_field(word, 25, 3);
    if (group == 5)
        usp_emit_branch(d->out, USP_FLOW_CALL,
                        branch_target(d, word) + 2 * usp_bit_field(word, 24, 1) + 1);
    else if ((word & 0x0f100000) == 0x04000000)
        usp_arm_decode_structure(d, word);
    return group != 4 && usp_bit_field(word, 24, 4) != 15;
}

static bool decode_arm(usp_arm_decoder *d, uint32_t word) {
    d->out->size = WORD;
    if (word >> 28 == UNCONDITIONAL)
        return decode_unconditional(d, word);
    d->out->condition = (uint8_t)(word >> 28);
    usp_arm_access access = access_of(word, usp_bit_field(word, 0, 12));
    access.is_word = !usp_bit_field(word, 22, 1);
    switch (usp_bit_field(word, 25, 3)) {
    case 0:
        if ((word & 0x90) == 0x90)
            decode_extra(d, word);
        else
            decode_data_register(d, word);
        return true;
    case 1:
        decode_data_immediate(d, word);
        return true;
    case 2:
        usp_arm_access_memory(d, access);
        return true;
    case 3:
        if (usp_bit_field(word, 4, 1))
            decode_media(d, word);
        else
            access_by_register(d, access);
        return true;
    case 4:
        decode_many(d, word);
        return true;
    case 5:
        usp_emit_branch(d->out, usp_bit_field(word, 24, 1) ? USP_FLOW_CALL : USP_FLOW_JUMP,
                        branch_target(d, word));
        return true;
    default:
        if (usp_bit_field(word, 24, 4) == 15)
            d->out->flow = USP_FLOW_SYSTEM_CALL;
        else
            usp_arm_decode_coprocessor(d, word);
        return true;
    }
}

bool usp_arm_decode(const usp_memory *code, uint64_t address, usp_instruction *instruction) {
    enum { MOV_LR_PC = 0x01a0e00f };
    uint32_t at = (uint32_t)address & ~1U;
    usp_arm_decoder d = {code, at, at + (address & 1 ? 4 : 8), instruction};
    if (address & 1)
        return usp_thumb_decode(&d);
    uint8_t bytes[WORD];
    if (at % WORD != 0 || !usp_memory_read(code, at, bytes, sizeof bytes) ||
        !decode_arm(&d, usp_load_le32(bytes)))
        return false;
    /* Before blx existed, calls set lr themselves. */
    if (instruction->flow == USP_FLOW_JUMP && !instruction->is_direct &&
        usp_bit_field(usp_code_peek(code, at - WORD, WORD), 0, 28) == MOV_LR_PC)
        instruction->flow = USP_FLOW_CALL;
    return true;
}

static bool starts_frame(const usp_memory *code, uint64_t address) {
    if (address & 1)
        return usp_thumb_starts_frame(code, address - 1);
    uint32_t word = address % WORD == 0 ? usp_code_peek(code, address, WORD) : 0;
    return word >> 16 == 0xe92d ||              /* push */
           (word & 0xffff0fff) == 0xe52d0004 || /* push of one register */
           (word & 0xffffffe0) == 0xe24dd000;   /* sub sp, sp, #n: room for arguments */
}

usp_likeness usp_arm_test_entry(const usp_memory *code, uint64_t address) {
    bool is_first =
        starts_frame(code, address) && !starts_frame(code, address - (address & 1 ? 2 : WORD));
    return is_first ? USP_LIKE_ENTRY : USP_UNLIKE_ENTRY;
}
