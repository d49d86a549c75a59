/* What Thumb instructions do. Specification: Arm ARM for ARMv7 (DDI 0406), A6. */
#include "machine/arm_effects.h"

enum {
    SP = USP_ARM_SP,
    LR = USP_ARM_LR,
    PC = USP_ARM_PC,
    WORD = 4,
    FIRST_WIDE = 0xe800, /* halfwords from here up start a 32-bit instruction */
};

/* Wide data-processing operations. */
enum {
    ORR = 2,
    ORN = 3,
    ADD = 8,
    SUB = 13,
};

static void branch(usp_arm_decoder *d, usp_flow flow, int32_t halfwords) {
    usp_emit_branch(d->out, flow, (d->pc + (uint32_t)(2 * halfwords)) | 1);
}

static void access_word(usp_arm_decoder *d, bool loads, unsigned reg, unsigned base,
                        uint32_t words) {
    usp_arm_access_memory(d, (usp_arm_access){.loads = loads,
                                              .is_word = true,
                                              .reg = reg,
                                              .second_reg = USP_NO_REGISTER,
                                              .base = base,
                                              .offset = WORD * (int32_t)words});
}

static void decode_add_or_subtract(usp_arm_decoder *d, uint32_t half) {
    unsigned rd = usp_bit_field(half, 0, 3);
    unsigned rn = usp_bit_field(half, 3, 3);
    unsigned operand = usp_bit_field(half, 6, 3);
    bool subtracts = usp_bit_field(half, 9, 1);
    if (usp_bit_field(half, 10, 1))
        usp_arm_set(d, rd, rn, subtracts ? -(int32_t)operand : (int32_t)operand);
    else
        usp_arm_sum(d, subtracts, rd, rn, operand, 0);
}

static void decode_two_registers(usp_arm_decoder *d, uint32_t half) {
    unsigned rd = usp_bit_field(half, 7, 1) << 3 | usp_bit_field(half, 0, 3);
    unsigned rm = usp_bit_field(half, 3, 4);
    unsigned operation = usp_bit_field(half, 6, 4);
    if (!usp_bit_field(half, 10, 1)) {
        if (operation != 8 && operation != 10 && operation != 11) /* tst, cmp, cmn */
            usp_arm_clobber(d, rd & 7);
    } else if (operation >> 2 == 0) {
        usp_arm_sum(d, false, rd, rd, rm, 0);
    } else if (operation >> 2 == 2) {
        d->out->is_padding = rd == rm;
        usp_arm_set(d, rd, rm, 0);
        if (rd == PC && rm != LR) /* it cannot leave Thumb, so it is no tail call */
            d->out->flow = USP_FLOW_SWITCH;
    } else if (operation >> 2 == 3) {
        usp_arm_branch_to_register(d, usp_bit_field(half, 7, 1), rm);
    }
}

static void decode_miscellaneous(usp_arm_decoder *d, uint32_t half) {
    unsigned operation = usp_bit_field(half, 8, 4);
    uint32_t list = usp_bit_field(half, 0, 8);
    int32_t size = WORD * __builtin_popcount(usp_bit_field(half, 0, 9));
    if (operation == 0) {
        int32_t amount = WORD * (int32_t)usp_bit_field(half, 0, 7);
        usp_arm_set(d, SP, SP, usp_bit_field(half, 7, 1) ? -amount : amount);
    } else if ((operation & 5) == 1) { /* cbz, cbnz */
        branch(d, USP_FLOW_JUMP,
               (int32_t)(usp_bit_field(half, 9, 1) << 5 | usp_bit_field(half, 3, 5)));
        d->out->condition = USP_SOMETIMES;
    } else if (operation >> 1 == 2) {
        usp_arm_access_many(d, false, SP, list | (operation & 1) << LR, -size, -size);
    } else if (operation >> 1 == 6) {
        usp_arm_access_many(d, true, SP, list | (operation & 1) << PC, 0, size);
    } else if (operation == 2 || operation == 10) {
        usp_arm_clobber(d, usp_bit_field(half, 0, 3));
    } else if (operation == 15 && usp_bit_field(half, 0, 4)) {
        d->out->it_state = (uint8_t)half;
    } else if (operation == 15 || operation == 6) {
        d->out->is_padding = half == 0xbf00;
    } else {
        d->out->flow = USP_FLOW_STOP;
    }
}

static void decode_conditional_branch(usp_arm_decoder *d, uint32_t half) {
    unsigned condition = usp_bit_field(half, 8, 4);
    if (condition >= USP_ALWAYS) {
        d->out->flow = condition == USP_ALWAYS ? USP_FLOW_STOP : USP_FLOW_SYSTEM_CALL;
        return;
    }
    branch(d, USP_FLOW_JUMP, usp_signed_bits(half, 0, 8));
    d->out->condition = (uint8_t)condition;
}

static void decode_narrow(usp_arm_decoder *d, uint32_t half) {
    unsigned low = usp_bit_field(half, 0, 3);
    unsigned high = usp_bit_field(half, 8, 3);
    uint32_t byte = usp_bit_field(half, 0, 8);
    bool loads = usp_bit_field(half, 11, 1); /* outside loads and stores, picks the operation */
    switch (half >> 12) {
    case 0:
    case 1:
        if (half >> 11 == 3)
            decode_add_or_subtract(d, half);
        else if (half >> 6 == 0)
            usp_arm_set(d, low, usp_bit_field(half, 3, 3), 0);
        else if (half >> 11 == 0)
            usp_arm_sum(d, false, low, USP_NO_REGISTER, usp_bit_field(half, 3, 3),
                        usp_bit_field(half, 6, 5));
        else
            usp_arm_clobber(d, low);
        break;
    case 2: /* mov, cmp */
        if (!loads)
            usp_arm_set(d, high, USP_NO_REGISTER, (int32_t)byte);
        break;
    case 3: /* add, sub */
        usp_arm_set(d, high, high, loads ? -(int32_t)byte : (int32_t)byte);
        break;
    case 4:
        if (loads)
            access_word(d, true, high, PC, byte);
        else
            decode_two_registers(d, half);
        break;
    case 5:
        if (usp_bit_field(half, 9, 3) >= 3)
            usp_emit(d->out, USP_EFFECT_LOAD_ENTRY, low, USP_NO_REGISTER, 0);
        break;
    case 6:
        access_word(d, loads, low, usp_bit_field(half, 3, 3), usp_bit_field(half, 6, 5));
        break;
    case 7:
    case 8:
        usp_arm_clobber(d, loads ? low : USP_NO_REGISTER);
        break;
    case 9:
        access_word(d, loads, high, SP, byte);
        break;
    case 10:
        usp_arm_set(d, high, loads ? SP : PC, WORD * (int32_t)byte);
        break;
    case 11:
        decode_miscellaneous(d, half);
        break;
    case 12:
        usp_arm_access_many(d, loads, high, byte, 0, WORD * __builtin_popcount(byte));
        break;
    case 13:
        decode_conditional_branch(d, half);
        break;
    default:
        branch(d, USP_FLOW_JUMP, usp_signed_bits(half, 0, 11));
    }
}

/* In wide instructions, the first halfword is the upper one. */

static unsigned rn_of(uint32_t word) {
    return usp_bit_field(word, 16, 4);
}

static unsigned rt_of(uint32_t word) {
    return usp_bit_field(word, 12, 4);
}

static unsigned rd_of(uint32_t word) {
    return usp_bit_field(word, 8, 4);
}

static bool decode_many(usp_arm_decoder *d, uint32_t word) {
    uint32_t list = usp_bit_field(word, 0, 16);
    int32_t size = WORD * __builtin_popcount(list);
    unsigned mode = usp_bit_field(word, 23, 2);
    int32_t step = mode == 1 ? size : -size;
    usp_arm_access_many(d, usp_bit_field(word, 20, 1), rn_of(word), list, mode == 1 ? 0 : -size,
                        usp_bit_field(word, 21, 1) ? step : 0);
    return mode == 1 || mode == 2;
}

static void decode_pair_or_exclusive(usp_arm_decoder *d, uint32_t word) {
    bool loads = usp_bit_field(word, 20, 1);
    bool adds = usp_bit_field(word, 23, 1);
    if (usp_bit_field(word, 24, 1) || usp_bit_field(word, 21, 1)) {
        int32_t offset = WORD * (int32_t)usp_bit_field(word, 0, 8);
        usp_arm_access_memory(d, (usp_arm_access){.loads = loads,
                                                  .is_word = true,
                                                  .is_post_indexed = !usp_bit_field(word, 24, 1),
                                                  .writes_back = usp_bit_field(word, 21, 1),
                                                  .reg = rt_of(word),
                                                  .second_reg = rd_of(word),
                                                  .base = rn_of(word),
                                                  .offset = adds ? offset : -offset});
    } else if (adds && loads && usp_bit_field(word, 5, 3) == 0) { /* tbb, tbh */
        d->out->flow = USP_FLOW_SWITCH;
        d->out->target = rn_of(word) == PC ? d->pc : 0;
        d->out->case_form =
            usp_bit_field(word, 4, 1) ? USP_CASES_HALFWORD_OFFSETS : USP_CASES_BYTE_OFFSETS;
    } else {
        unsigned status = adds ? usp_bit_field(word, 0, 4) : rd_of(word);
        if (loads || status != PC)
            usp_arm_clobber(d, loads ? rt_of(word) : status);
        if (loads && rd_of(word) != PC)
            usp_arm_clobber(d, rd_of(word));
    }
}

static void decode_shifted_register(usp_arm_decoder *d, uint32_t word) {
    unsigned operation = usp_bit_field(word, 21, 4);
    unsigned shift = usp_bit_field(word, 12, 3) << 2 | usp_bit_field(word, 6, 2);
    bool shifts_left = usp_bit_field(word, 4, 2) == 0;
    unsigned rm = usp_bit_field(word, 0, 4);
    if (rd_of(word) == PC) /* a comparison */
        return;
    if (operation == ORR && rn_of(word) == PC && shifts_left && shift == 0)
        usp_arm_set(d, rd_of(word), rm, 0);
    else if ((operation == ADD || operation == SUB) && shifts_left)
        usp_arm_sum(d, operation == SUB, rd_of(word), rn_of(word), rm, shift);
    else
        usp_arm_clobber(d, rd_of(word));
}

static uint32_t immediate_of(uint32_t word) {
    return usp_bit_field(word, 26, 1) << 11 | usp_bit_field(word, 12, 3) << 8 |
           usp_bit_field(word, 0, 8);
}

static uint32_t expand_immediate(uint32_t encoded) {
    static const uint32_t patterns[] = {0x00000001, 0x00010001, 0x01000100, 0x01010101};
    unsigned rotation = encoded >> 7;
    if (rotation < 8)
        return usp_bit_field(encoded, 0, 8) * patterns[encoded >> 8];
    return (0x80 | usp_bit_field(encoded, 0, 7)) << (32 - rotation);
}

static void decode_modified_immediate(usp_arm_decoder *d, uint32_t word) {
    unsigned operation = usp_bit_field(word, 21, 4);
    uint32_t value = expand_immediate(immediate_of(word));
    if (rd_of(word) == PC) /* a comparison */
        return;
    if ((operation == ORR || operation == ORN) && rn_of(word) == PC)
        usp_arm_set(d, rd_of(word), USP_NO_REGISTER, (int32_t)(operation == ORR ? value : ~value));
    else if (operation == ADD || operation == SUB)
        usp_arm_set(d, rd_of(word), rn_of(word), (int32_t)(operation == ADD ? value : 0 - value));
    else if (operation == ORR && value == 1) /* a computed goto gives its label the Thumb bit */
        usp_emit_sum(d->out, false, rd_of(word), rn_of(word), USP_NO_REGISTER, 0);
    else
        usp_arm_clobber(d, rd_of(word));
}

static void decode_plain_immediate(usp_arm_decoder *d, uint32_t word) {
    unsigned operation = usp_bit_field(word, 20, 5);
    int32_t value = (int32_t)immediate_of(word);
    int32_t half = (int32_t)rn_of(word) << 12 | value;
    if (operation == 0 || operation == 10) /* addw, subw */
        usp_arm_set(d, rd_of(word), rn_of(word), operation ? -value : value);
    else if (operation == 4)
        usp_arm_set(d, rd_of(word), USP_NO_REGISTER, half);
    else if (operation == 12)
        usp_emit(d->out, USP_EFFECT_SET_HIGH, rd_of(word), rd_of(word), half);
    else
        usp_arm_clobber(d, rd_of(word));
}

static void decode_control(usp_arm_decoder *d, uint32_t word) {
    uint32_t sign = usp_bit_field(word, 26, 1);
    uint32_t j1 = usp_bit_field(word, 13, 1);
    uint32_t j2 = usp_bit_field(word, 11, 1);
    bool links = usp_bit_field(word, 14, 1);
    bool stays_thumb = usp_bit_field(word, 12, 1);
    if (links || stays_thumb) {
        uint32_t distance = sign << 23 | (j1 ^ sign ^ 1) << 22 | (j2 ^ sign ^ 1) << 21 |
                            usp_bit_field(word, 16, 10) << 11 | usp_bit_field(word, 0, 11);
        branch(d, links ? USP_FLOW_CALL : USP_FLOW_JUMP, usp_signed_bits(distance, 0, 24));
        if (!stays_thumb)
            d->out->target &= ~(uint64_t)3;
    } else if (usp_bit_field(word, 22, 4) < USP_ALWAYS) {
        uint32_t distance = sign << 19 | j2 << 18 | j1 << 17 | usp_bit_field(word, 16, 6) << 11 |
                            usp_bit_field(word, 0, 11);
        branch(d, USP_FLOW_JUMP, usp_signed_bits(distance, 0, 20));
        d->out->condition = (uint8_t)usp_bit_field(word, 22, 4);
    } else if (usp_bit_field(word, 21, 6) == 0x1f) { /* mrs */
        usp_arm_clobber(d, rd_of(word));
    } else if (sign || usp_bit_field(word, 21, 6) == 0x1e) { /* udf, returns from exceptions */
        d->out->flow = USP_FLOW_STOP;
    } else {
        d->out->is_padding = word == 0xf3af8000;
    }
}

static void decode_single(usp_arm_decoder *d, uint32_t word) {
    usp_arm_access access = {.loads = usp_bit_field(word, 20, 1),
                             .is_word = usp_bit_field(word, 21, 2) == 2,
                             .reg = rt_of(word),
                             .second_reg = USP_NO_REGISTER,
                             .base = rn_of(word),
                             .offset = (int32_t)usp_bit_field(word, 0, 12)};
    bool has_long_offset = usp_bit_field(word, 23, 1);
    if (access.base == PC && !has_long_offset) {
        access.offset = -access.offset;
    } else if (!has_long_offset && usp_bit_field(word, 11, 1)) {
        int32_t offset = (int32_t)usp_bit_field(word, 0, 8);
        access.offset = usp_bit_field(word, 9, 1) ? offset : -offset;
        access.is_post_indexed = !usp_bit_field(word, 10, 1);
        access.writes_back = usp_bit_field(word, 8, 1);
    } else if (!has_long_offset) { /* indexed by a register */
        if (!access.loads || (access.reg == PC && !access.is_word))
            return;
        usp_emit(d->out, USP_EFFECT_LOAD_ENTRY, access.reg, USP_NO_REGISTER, 0);
        d->out->flow = access.reg == PC ? USP_FLOW_JUMP : USP_FLOW_NEXT;
        return;
    }
    usp_arm_access_memory(d, access);
}

static bool decode_wide(usp_arm_decoder *d, uint32_t word) {
    if ((word & 0xfe400000) == 0xe8000000)
        return decode_many(d, word);
    if ((word & 0xfe400000) == 0xe8400000) {
        decode_pair_or_exclusive(d, word);
    } else if ((word & 0xfe000000) == 0xea000000) {
        decode_shifted_register(d, word);
    } else if ((word & 0xec000000) == 0xec000000) {
        if (usp_bit_field(word, 24, 2) != 3 && !usp_bit_field(word, 28, 1)) /* else only vectors */
            usp_arm_decode_coprocessor(d, word);
    } else if ((word & 0xf8008000) == 0xf0008000) {
        decode_control(d, word);
    } else if ((word & 0xfa000000) == 0xf0000000) {
        decode_modified_immediate(d, word);
    } else if ((word & 0xfa000000) == 0xf2000000) {
        decode_plain_immediate(d, word);
    } else if ((word & 0xff100000) == 0xf9000000) {
        usp_arm_decode_structure(d, word);
    } else if ((word & 0xfe000000) == 0xf8000000) {
        decode_single(d, word);
        return usp_bit_field(word, 21, 2) != 3;
    } else { /* the rest of arithmetic, of which long multiplies write two registers */
        usp_arm_clobber(d, rd_of(word));
        if ((word & 0xff800000) == 0xfb800000 && rt_of(word) != PC)
            usp_arm_clobber(d, rt_of(word));
    }
    return true;
}

/* An IT block's state is the next condition, above a mask that shifts into its lowest bit. */
static void advance_it_state(usp_instruction *out) {
    unsigned state = out->it_state;
    if (state == 0)
        return;
    out->condition = (uint8_t)usp_min(state >> 4, USP_ALWAYS);
    out->it_state = state & 7 ? (uint8_t)((state & 0xe0) | (state << 1 & 0x1f)) : 0;
}

bool usp_thumb_decode(usp_arm_decoder *d) {
    uint8_t bytes[2];
    if (!usp_memory_read(d->code, d->address, bytes, sizeof bytes))
        return false;
    uint32_t half = usp_load_le16(bytes);
    advance_it_state(d->out);
    d->out->size = half < FIRST_WIDE ? 2 : 4;
    if (half >= FIRST_WIDE)
        return usp_memory_read(d->code, d->address + 2, bytes, sizeof bytes) &&
               decode_wide(d, half << 16 | usp_load_le16(bytes));
    decode_narrow(d, half);
    return true;
}

bool usp_thumb_starts_frame(const usp_memory *code, uint64_t address) {
    uint32_t both = usp_code_peek(code, address, 4);
    uint32_t half = both & 0xffff;
    return half >> 9 == 0x5a ||                 /* push */
           (both & 0xa000ffff) == 0x0000e92d || /* push.w */
           both == 0xed04f84d ||                /* str lr, [sp, #-4]! */
           (half > 0xb080 && half <= 0xb084);   /* sub sp, #n: room for arguments */
}
