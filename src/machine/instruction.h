/* An instruction of any CPU, reduced to what unwinding needs: where control goes, and what it does
 * to the general registers and to whole words of memory. Decoding allocates nothing.
 *
 * Code addresses here carry their Thumb bit. */
#ifndef USP_MACHINE_INSTRUCTION_H
#define USP_MACHINE_INSTRUCTION_H

#include "base/bit_field.h"
#include "machine/arch.h"
#include "machine/memory.h"

enum {
    USP_SCRATCH_REGISTER = 33, /* holds a value between two effects of one instruction */
    USP_MAX_EFFECTS = 18,
    USP_ALWAYS = 14, /* conditions are numbered as on ARM, with opposites differing in bit 0 */
    USP_SOMETIMES = 16,
};

/* Where the target is not `is_direct`, an effect may put it into the pc. */
typedef enum usp_flow {
    USP_FLOW_NEXT,
    USP_FLOW_JUMP,
    USP_FLOW_SWITCH, /* through a table, which is at `target` unless that is 0 */
    USP_FLOW_CALL,   /* its effects leave out the saving of the return address */
    USP_FLOW_RETURN,
    USP_FLOW_SYSTEM_CALL,
    USP_FLOW_STOP, /* a trap, or something that no function's frame survives */
} usp_flow;

/* A `base` or a stored `reg` of USP_NO_REGISTER stands for 0 and for an unknown value. */
typedef enum usp_effect_kind {
    USP_EFFECT_SET,        /* reg = base + amount */
    USP_EFFECT_ADD,        /* reg = base + (index << amount) */
    USP_EFFECT_SUBTRACT,   /* reg = base - (index << amount) */
    USP_EFFECT_SET_HIGH,   /* bits 16 to 31 of reg = amount */
    USP_EFFECT_LOAD,       /* reg = the word at base + amount */
    USP_EFFECT_LOAD_ENTRY, /* reg = an element of some array */
    USP_EFFECT_STORE,      /* the word at base + amount = reg */
} usp_effect_kind;

typedef struct usp_effect {
    uint8_t kind, reg, base, index;
    int32_t amount;
} usp_effect;

/* What the table of a switch holds. */
typedef enum usp_case_form {
    USP_CASES_ADDRESSES,
    USP_CASES_BRANCHES,     /* ARM instructions */
    USP_CASES_BYTE_OFFSETS, /* from the table to Thumb code, in halfwords */
    USP_CASES_HALFWORD_OFFSETS,
} usp_case_form;

typedef struct usp_instruction {
    uint64_t target;
    uint64_t clobbered; /* registers that end up with values that the effects do not give */
    usp_flow flow;
    uint8_t size;
    uint8_t condition;
    uint8_t case_form;
    uint8_t it_state; /* Thumb: for decoding the next instruction; 0 outside an IT block */
    bool is_direct;
    bool is_padding;
    uint16_t popped; /* x86: bytes of arguments that a return removes, after its effects */
    uint8_t effect_count;
    usp_effect effects[USP_MAX_EFFECTS]; /* in order */
} usp_instruction;

/* False if the code cannot be read or is no instruction that we know. */
static inline bool usp_decode(const usp_arch *arch, const usp_memory *code, uint64_t address,
                              uint8_t it_state, usp_instruction *instruction) {
    memset(instruction, 0, offsetof(usp_instruction, effects));
    instruction->condition = USP_ALWAYS;
    instruction->it_state = it_state;
    return arch->decode(code, address, instruction);
}

/* Finds a call that ends at `return_address`. Where instructions vary in size, bytes may spell a
 * call by chance. */
bool usp_decode_call_before(const usp_arch *arch, const usp_memory *code, uint64_t return_address,
                            usp_instruction *call);
bool usp_follows_call(const usp_arch *arch, const usp_memory *code, uint64_t return_address);

/* The progress through a switch's table. Start it zeroed. */
typedef struct usp_case_reader {
    unsigned count;
    uint64_t lowest; /* of the cases so far */
} usp_case_reader;

/* Where a switch goes for its next index, or 0. Not every form of table shows where it ends. */
uint64_t usp_next_case(const usp_arch *arch, const usp_memory *code, const usp_instruction *jump,
                       usp_case_reader *reader);

/* The constant that the instruction adds to sp, or 0. */
int32_t usp_sp_change(const usp_arch *arch, const usp_instruction *instruction);

/* The rest is for decoders. */

usp_decode_fn usp_x86_decode, usp_x86_64_decode, usp_aarch64_decode, usp_arm_decode;
usp_entry_test_fn usp_x86_test_entry, usp_aarch64_test_entry, usp_arm_test_entry;

static inline void usp_emit(usp_instruction *instruction, usp_effect_kind kind, unsigned reg,
                            unsigned base, int32_t amount) {
    instruction->effects[instruction->effect_count++] =
        (usp_effect){(uint8_t)kind, (uint8_t)reg, (uint8_t)base, USP_NO_REGISTER, amount};
}

static inline void usp_emit_sum(usp_instruction *instruction, bool subtracts, unsigned reg,
                                unsigned base, unsigned index, unsigned shift) {
    usp_emit(instruction, subtracts ? USP_EFFECT_SUBTRACT : USP_EFFECT_ADD, reg, base,
             (int32_t)shift);
    instruction->effects[instruction->effect_count - 1].index = (uint8_t)index;
}

static inline void usp_emit_clobber(usp_instruction *instruction, unsigned reg) {
    instruction->clobbered |= usp_bit(reg) & ~usp_bit(USP_NO_REGISTER);
}

static inline void usp_emit_branch(usp_instruction *instruction, usp_flow flow, uint64_t target) {
    instruction->flow = flow;
    instruction->target = target;
    instruction->is_direct = true;
}

/* `count` bits of an encoding, from bit `low` upwards, as a signed number. */
static inline int32_t usp_signed_bits(uint32_t word, unsigned low, unsigned count) {
    return (int32_t)usp_sign_extend(word >> low, count);
}

/* Reads up to 4 bytes of code. Unreadable code gives 0. */
static inline uint32_t usp_code_peek(const usp_memory *code, uint64_t address, size_t size) {
    uint64_t value = 0;
    usp_memory_read_uint(code, address, size, &value);
    return (uint32_t)value;
}

#endif
