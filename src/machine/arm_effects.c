#include "machine/arm_effects.h"

enum {
    SP = USP_ARM_SP,
    LR = USP_ARM_LR,
    PC = USP_ARM_PC,
    WORD = 4,
};

void usp_arm_clobber(usp_arm_decoder *d, unsigned reg) {
    if (reg == PC)
        d->out->flow = USP_FLOW_STOP;
    usp_emit_clobber(d->out, reg);
}

void usp_arm_set(usp_arm_decoder *d, unsigned reg, unsigned base, int32_t amount) {
    if (base == PC) {
        usp_arm_clobber(d, reg);
        return;
    }
    if (reg == PC)
        d->out->flow = base == LR ? USP_FLOW_RETURN : USP_FLOW_JUMP;
    usp_emit(d->out, USP_EFFECT_SET, reg, base, amount);
}

void usp_arm_sum(usp_arm_decoder *d, bool subtracts, unsigned reg, unsigned base, unsigned index,
                 unsigned shift) {
    enum { VENEER_REGISTER = 12 };
    if (reg == PC) {
        bool is_veneer = shift == 0 && (base == VENEER_REGISTER || index == VENEER_REGISTER) &&
                         (base == PC || index == PC);
        d->out->flow = is_veneer ? USP_FLOW_JUMP : USP_FLOW_SWITCH;
        usp_emit_clobber(d->out, PC);
        d->out->case_form = USP_CASES_BRANCHES;
        if (base == PC && shift == 2)
            d->out->target = d->pc;
    } else if (base == PC || index == PC) {
        usp_emit_clobber(d->out, reg);
    } else {
        usp_emit_sum(d->out, subtracts, reg, base, index, shift);
    }
}

void usp_arm_branch_to_register(usp_arm_decoder *d, bool links, unsigned reg) {
    if (reg == PC) { /* from Thumb to the ARM code that follows */
        usp_emit_branch(d->out, USP_FLOW_JUMP, d->pc & ~3U);
        return;
    }
    usp_arm_set(d, PC, reg, 0);
    if (links)
        d->out->flow = USP_FLOW_CALL;
}

static void transfer(usp_arm_decoder *d, bool loads, unsigned reg, unsigned base, int32_t offset) {
    if (reg == USP_NO_REGISTER)
        return;
    if (loads && reg == PC)
        d->out->flow = base == SP ? USP_FLOW_RETURN : USP_FLOW_JUMP;
    usp_emit(d->out, loads ? USP_EFFECT_LOAD : USP_EFFECT_STORE,
             !loads && reg == PC ? USP_NO_REGISTER : reg, base, offset);
}

/* Frame sizes too large for an immediate come from the literal pool. */
static void load_literal(usp_arm_decoder *d, usp_arm_access access) {
    uint64_t value = 0;
    uint32_t address = (d->pc & ~3U) + (uint32_t)access.offset;
    usp_emit_clobber(d->out, access.second_reg);
    if (access.reg == PC)
        d->out->flow = USP_FLOW_JUMP;
    if (access.reg != PC && usp_memory_read_uint(d->code, address, WORD, &value))
        usp_arm_set(d, access.reg, USP_NO_REGISTER, (int32_t)value);
    else
        usp_emit_clobber(d->out, access.reg);
}

void usp_arm_access_memory(usp_arm_decoder *d, usp_arm_access access) {
    int32_t offset = access.is_post_indexed ? 0 : access.offset;
    if (!access.is_word) {
        if (access.loads && access.reg != PC) /* else it is a prefetch */
            usp_emit_clobber(d->out, access.reg);
    } else if (access.base == PC) {
        if (access.loads)
            load_literal(d, access);
    } else if (access.reg == access.base) {
        transfer(d, access.loads, access.second_reg, access.base, offset + WORD);
        transfer(d, access.loads, access.reg, access.base, offset);
    } else {
        transfer(d, access.loads, access.reg, access.base, offset);
        transfer(d, access.loads, access.second_reg, access.base, offset + WORD);
    }
    if (access.writes_back)
        usp_arm_set(d, access.base, access.base, access.offset);
    /* The head of a PLT pushes lr and jumps through it, to a resolver that pops it. */
    if (access.loads && access.reg == PC && access.base == LR && access.writes_back) {
        transfer(d, true, LR, SP, 0);
        usp_arm_set(d, SP, SP, WORD);
    }
}

void usp_arm_access_many(usp_arm_decoder *d, bool loads, unsigned base, uint32_t list,
                         int32_t first, int32_t step) {
    if (base == PC || list == 0) {
        d->out->flow = USP_FLOW_STOP;
        return;
    }
    bool overwrites_base = loads && list >> base & 1;
    unsigned from = overwrites_base ? USP_SCRATCH_REGISTER : base;
    if (overwrites_base)
        usp_emit(d->out, USP_EFFECT_SET, from, base, 0);
    for (uint32_t left = list; left; left &= left - 1, first += WORD)
        transfer(d, loads, usp_lowest_bit(left), from, first);
    if (loads && list >> PC & 1)
        d->out->flow = USP_FLOW_RETURN;
    if (step && !overwrites_base)
        usp_arm_set(d, base, base, step);
}

void usp_arm_decode_coprocessor(usp_arm_decoder *d, uint32_t word) {
    bool loads = usp_bit_field(word, 20, 1);
    unsigned rt = usp_bit_field(word, 12, 4);
    unsigned rn = usp_bit_field(word, 16, 4);
    if (usp_bit_field(word, 25, 1)) { /* a pc here stands for the flags */
        if (loads && usp_bit_field(word, 4, 1) && rt != PC)
            usp_arm_clobber(d, rt);
    } else if (usp_bit_field(word, 21, 4) == 2) { /* two registers at once */
        if (loads) {
            usp_arm_clobber(d, rt);
            usp_arm_clobber(d, rn);
        }
    } else if (usp_bit_field(word, 21, 1)) { /* writes back, as vpush and vpop do */
        int32_t size = WORD * (int32_t)usp_bit_field(word, 0, 8);
        usp_arm_set(d, rn, rn, usp_bit_field(word, 23, 1) ? size : -size);
    }
}

void usp_arm_decode_structure(usp_arm_decoder *d, uint32_t word) {
    if (usp_bit_field(word, 0, 4) != PC)
        usp_arm_clobber(d, usp_bit_field(word, 16, 4));
}
