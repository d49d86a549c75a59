/* What aarch64 instructions do. Signing and authenticating count as doing nothing, since the walker
 * strips every return address. Specification: Arm ARM (DDI 0487), C4, "A64 instruction set
 * encoding". */
#include "machine/instruction.h"

enum {
    SP = USP_AARCH64_SP,
    LR = USP_AARCH64_LR,
    PC = USP_AARCH64_PC,
    WORD = 8,
    CONDITION_NE = 1,
};

static const uint32_t NOP = 0xd503201f;

/* Reads a register field in which 31 means the zero register, not sp. */
static unsigned general(uint32_t word, unsigned low) {
    unsigned number = usp_bit_field(word, low, 5);
    return number == SP ? USP_NO_REGISTER : number;
}

static void set(usp_instruction *out, unsigned reg, unsigned base, int32_t amount) {
    if (reg != USP_NO_REGISTER)
        usp_emit(out, USP_EFFECT_SET, reg, base, amount);
}

static void decode_move_wide(uint32_t word, usp_instruction *out) {
    unsigned rd = general(word, 0);
    unsigned operation = usp_bit_field(word, 29, 2);
    unsigned shift = 16 * usp_bit_field(word, 21, 2);
    uint64_t value = (uint64_t)usp_bit_field(word, 5, 16) << shift;
    if (rd == USP_NO_REGISTER)
        return;
    if (operation == 2 && value <= INT32_MAX)
        set(out, rd, USP_NO_REGISTER, (int32_t)value);
    else if (operation == 0 && value <= INT32_MAX && word >> 31)
        set(out, rd, USP_NO_REGISTER, ~(int32_t)value);
    else if (operation == 3 && shift == 16)
        usp_emit(out, USP_EFFECT_SET_HIGH, rd, rd, (int32_t)(value >> shift));
    else
        usp_emit_clobber(out, rd);
}

static void decode_immediate(uint32_t word, usp_instruction *out) {
    unsigned group = usp_bit_field(word, 23, 3);
    bool sets_flags = group == 2 ? usp_bit_field(word, 29, 1) : usp_bit_field(word, 29, 2) == 3;
    bool may_write_sp = group >= 2 && group <= 4 && !sets_flags;
    unsigned rd = may_write_sp ? usp_bit_field(word, 0, 5) : general(word, 0);
    if (group == 2 && word >> 31) { /* add, sub */
        int32_t amount = (int32_t)(usp_bit_field(word, 10, 12) << 12 * usp_bit_field(word, 22, 1));
        set(out, rd, usp_bit_field(word, 5, 5), usp_bit_field(word, 30, 1) ? -amount : amount);
    } else if (group == 5) {
        decode_move_wide(word, out);
    } else {
        usp_emit_clobber(out, rd);
    }
}

static void decode_register(uint32_t word, usp_instruction *out) {
    unsigned rd = general(word, 0);
    bool subtracts = usp_bit_field(word, 30, 1);
    bool is_extended_sum = (word & 0x1fe00000) == 0x0b200000;
    if (is_extended_sum && !usp_bit_field(word, 29, 1))
        rd = usp_bit_field(word, 0, 5);
    bool only_sets_flags = (word & 0x1fe00000) == 0x1a400000;
    bool signs = (word & 0xffff8000) == 0xdac10000;
    if (rd == USP_NO_REGISTER || only_sets_flags || signs)
        return;
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        set(out, rd, general(word, 16), 0);
    else if (is_extended_sum && word >> 31)
        usp_emit_sum(out, subtracts, rd, usp_bit_field(word, 5, 5),
                     usp_bit_field(word, 14, 1) ? general(word, 16)
                                                : USP_NO_REGISTER, /* byte, half */
                     usp_bit_field(word, 10, 3));
    else if ((word & 0x9fe00000) == 0x8b000000)
        usp_emit_sum(out, subtracts, rd, general(word, 5), general(word, 16),
                     usp_bit_field(word, 10, 6));
    else
        usp_emit_clobber(out, rd);
}

static void transfer(usp_instruction *out, bool loads, bool is_word, unsigned reg, unsigned base,
                     int32_t offset) {
    if (loads && (!is_word || reg == USP_NO_REGISTER))
        usp_emit_clobber(out, reg);
    else if (is_word)
        usp_emit(out, loads ? USP_EFFECT_LOAD : USP_EFFECT_STORE, reg, base, offset);
}

static void decode_pair(uint32_t word, usp_instruction *out) {
    unsigned kind = word >> 30;
    bool is_vector = usp_bit_field(word, 26, 1);
    bool loads = usp_bit_field(word, 22, 1);
    unsigned mode = usp_bit_field(word, 23, 2); /* 1 and 3 write back, after and before */
    unsigned base = usp_bit_field(word, 5, 5);
    int32_t unit = is_vector ? 4 << kind : kind == 2 ? WORD : kind == 1 && !loads ? 16 : 4;
    int32_t offset = usp_signed_bits(word, 15, 7) * unit;
    int32_t first = mode == 1 ? 0 : offset;
    if (!is_vector) {
        bool overwrites_base = general(word, 0) == base;
        if (!overwrites_base)
            transfer(out, loads, kind == 2, general(word, 0), base, first);
        transfer(out, loads, kind == 2, general(word, 10), base, first + WORD);
        if (overwrites_base)
            transfer(out, loads, kind == 2, general(word, 0), base, first);
    }
    if (mode & 1)
        set(out, base, base, offset);
}

static void decode_single(uint32_t word, usp_instruction *out) {
    unsigned size = word >> 30;
    unsigned operation = usp_bit_field(word, 22, 2);
    unsigned base = usp_bit_field(word, 5, 5);
    unsigned mode = usp_bit_field(word, 10, 2);
    bool is_prefetch = size == 3 && operation == 2;
    bool is_general = !usp_bit_field(word, 26, 1);
    unsigned rt = general(word, 0);
    if (usp_bit_field(word, 24, 1)) {
        if (is_general && !is_prefetch)
            transfer(out, operation, size == 3, rt, base,
                     (int32_t)usp_bit_field(word, 10, 12) * WORD);
    } else if (!usp_bit_field(word, 21, 1)) {
        int32_t offset = usp_signed_bits(word, 12, 9);
        if (is_general && !is_prefetch)
            transfer(out, operation, size == 3, rt, base, mode == 1 ? 0 : offset);
        if (mode & 1)
            set(out, base, base, offset);
    } else if (is_general && mode == 2) { /* indexed by a register */
        if (operation && !is_prefetch && rt != USP_NO_REGISTER)
            usp_emit(out, USP_EFFECT_LOAD_ENTRY, rt, USP_NO_REGISTER, 0);
    } else if (is_general) { /* atomic, or authenticating */
        usp_emit_clobber(out, rt);
        usp_emit_clobber(out, mode == 3 ? base : USP_NO_REGISTER);
    }
}

static void decode_exclusive(uint32_t word, usp_instruction *out) {
    bool is_ordered = usp_bit_field(word, 23, 1);
    bool is_pair = usp_bit_field(word, 21, 1);
    bool compares = is_pair && (is_ordered || !(word >> 31));
    bool loads = usp_bit_field(word, 22, 1) && !compares;
    if (loads || compares || !is_ordered)
        usp_emit_clobber(out, general(word, loads ? 0 : 16));
    if (loads && is_pair)
        usp_emit_clobber(out, general(word, 10));
}

static void decode_memory(uint32_t word, usp_instruction *out) {
    bool is_general = !usp_bit_field(word, 26, 1);
    unsigned base = usp_bit_field(word, 5, 5);
    unsigned group = usp_bit_field(word, 28, 2);
    if (group == 2) {
        decode_pair(word, out);
    } else if (group == 3) {
        decode_single(word, out);
    } else if (group == 0 && is_general) {
        decode_exclusive(word, out);
    } else if (group == 0) { /* vector structures, which may move their base */
        usp_emit_clobber(out, usp_bit_field(word, 23, 1) ? base : USP_NO_REGISTER);
    } else if ((word & 0xff200000) == 0xd9200000 && usp_bit_field(word, 10, 2)) { /* memory tags */
        if (usp_bit_field(word, 10, 1))
            set(out, base, base, 16 * usp_signed_bits(word, 12, 9));
    } else if (is_general &&
               (usp_bit_field(word, 24, 1) ? usp_bit_field(word, 22, 2) : word >> 30 != 3)) {
        usp_emit_clobber(out, general(word, 0));
    }
}

/* The head of a PLT, or of Apple's stub helper, jumps to a resolver that removes two words. */
static bool jumps_to_resolver(const usp_memory *code, uint64_t address) {
    return usp_code_peek(code, address - 16, 4) == 0xa9bf7bf0 || /* stp x16, x30, [sp, #-16]! */
           usp_code_peek(code, address - 12, 4) == 0xa9bf47f0;   /* stp x16, x17, [sp, #-16]! */
}

static void decode_indirect(const usp_memory *code, uint64_t address, uint32_t word,
                            usp_instruction *out) {
    static const usp_flow flows[] = {USP_FLOW_JUMP, USP_FLOW_CALL, USP_FLOW_RETURN};
    unsigned operation = usp_bit_field(word, 21, 3);
    if (operation >= USP_COUNT_OF(flows)) {
        out->flow = USP_FLOW_STOP;
        return;
    }
    out->flow = flows[operation];
    bool authenticates_lr = out->flow == USP_FLOW_RETURN && usp_bit_field(word, 11, 1);
    set(out, PC, authenticates_lr ? LR : general(word, 5), 0);
    if (out->flow == USP_FLOW_JUMP && jumps_to_resolver(code, address))
        set(out, SP, SP, 2 * WORD);
}

static void branch(usp_instruction *out, usp_flow flow, uint64_t address, int32_t distance) {
    usp_emit_branch(out, flow, address + (uint64_t)(4 * (int64_t)distance));
}

/* A loop that probes a large frame page by page ends in `cmp sp, limit; b.ne`, perhaps with the
 * probe between them. However often it turns, sp ends at the limit. */
static void close_probe_loop(const usp_memory *code, uint64_t address, usp_instruction *out) {
    for (uint64_t back = 4; back <= 8; back += 4) {
        uint32_t compare = usp_code_peek(code, address - back, 4);
        if ((compare & 0xffe0ffff) == 0xeb2063ff)
            set(out, SP, general(compare, 16), 0);
    }
}

static void decode_control(const usp_memory *code, uint64_t address, uint32_t word,
                           usp_instruction *out) {
    if ((word & 0x7c000000) == 0x14000000) {
        branch(out, word >> 31 ? USP_FLOW_CALL : USP_FLOW_JUMP, address,
               usp_signed_bits(word, 0, 26));
    } else if ((word & 0x7c000000) == 0x34000000) { /* cbz, tbz */
        branch(out, USP_FLOW_JUMP, address,
               usp_signed_bits(word, 5, usp_bit_field(word, 25, 1) ? 14 : 19));
        out->condition = USP_SOMETIMES;
    } else if (word >> 24 == 0x54) {
        branch(out, USP_FLOW_JUMP, address, usp_signed_bits(word, 5, 19));
        out->condition = usp_bit_field(word, 1, 3) == 7 ? USP_ALWAYS : USP_SOMETIMES;
        if (usp_bit_field(word, 0, 4) == CONDITION_NE && out->target < address)
            close_probe_loop(code, address, out);
    } else if (word >> 25 == 0x6b) {
        decode_indirect(code, address, word, out);
    } else if (word >> 24 == 0xd5) {
        out->is_padding = word == NOP;
        usp_emit_clobber(out, usp_bit_field(word, 21, 1) ? general(word, 0) : USP_NO_REGISTER);
    } else {
        out->flow = (word & 0xffe0001f) == 0xd4000001 ? USP_FLOW_SYSTEM_CALL : USP_FLOW_STOP;
    }
}

static bool vector_writes_general(uint32_t word) {
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    unsigned operation = usp_bit_field(word, 16, 3);
    return (converts && operation != 2 && operation != 3 && operation != 7) ||
           (word & 0xbfe0ec00) == 0x0e002c00; /* smov, umov */
}

/* Sizes in scalable vectors are known only at run time. */
static void decode_scalable(uint32_t word, usp_instruction *out) {
    bool adds_lengths = (word & 0xffa0f000) == 0x04205000;
    bool counts = (word & 0xff20e000) == 0x0420e000 || (word & 0xfffff000) == 0x04bf5000;
    if (adds_lengths || counts)
        usp_emit_clobber(out, adds_lengths ? usp_bit_field(word, 0, 5) : general(word, 0));
}

bool usp_aarch64_decode(const usp_memory *code, uint64_t address, usp_instruction *instruction) {
    uint8_t bytes[4];
    if (address % 4 != 0 || !usp_memory_read(code, address, bytes, sizeof bytes))
        return false;
    uint32_t word = usp_load_le32(bytes);
    unsigned group = usp_bit_field(word, 25, 4);
    instruction->size = 4;
    if (group >> 1 == 4)
        decode_immediate(word, instruction);
    else if (group >> 1 == 5)
        decode_control(code, address, word, instruction);
    else if ((group & 5) == 4)
        decode_memory(word, instruction);
    else if ((group & 7) == 5)
        decode_register(word, instruction);
    else if ((group & 7) == 7)
        usp_emit_clobber(instruction,
                         vector_writes_general(word) ? general(word, 0) : USP_NO_REGISTER);
    else if (group == 2)
        decode_scalable(word, instruction);
    else if (word >> 16 == 0) /* udf */
        instruction->flow = USP_FLOW_STOP;
    else
        return group == 0 && word >> 31; /* matrices */
    return true;
}

static bool lowers_sp(uint32_t word) {
    return (word & 0xff8003ff) == 0xd10003ff || /* sub sp, sp, #n */
           (word & 0xffe0e3ff) == 0xcb2063ff || /* sub sp, sp, x */
           (word & 0x3be003e0) == 0x29a003e0 || /* stp a, b, [sp, #-n]! */
           (word & 0x3b700fe0) == 0x38100fe0;   /* str a, [sp, #-n]! */
}

usp_likeness usp_aarch64_test_entry(const usp_memory *code, uint64_t address) {
    bool is_first = address % 4 == 0 && lowers_sp(usp_code_peek(code, address, 4)) &&
                    !lowers_sp(usp_code_peek(code, address - 4, 4));
    return is_first ? USP_LIKE_ENTRY : USP_UNLIKE_ENTRY;
}
