/* What the ARM and Thumb encodings have in common: the operations, once their fields are read. */
#ifndef USP_MACHINE_ARM_EFFECTS_H
#define USP_MACHINE_ARM_EFFECTS_H

#include "machine/instruction.h"

typedef struct usp_arm_decoder {
    const usp_memory *code;
    uint32_t address; /* without the Thumb bit */
    uint32_t pc;      /* as the instruction reads it */
    usp_instruction *out;
} usp_arm_decoder;

/* A load or store with a constant offset. */
typedef struct usp_arm_access {
    bool loads;
    bool is_word;
    bool is_post_indexed;
    bool writes_back;
    unsigned reg, second_reg; /* either may be USP_NO_REGISTER */
    unsigned base;
    int32_t offset;
} usp_arm_access;

void usp_arm_access_memory(usp_arm_decoder *d, usp_arm_access access);
/* ldm and stm. The words lie from `base` + `first` upwards, and `step` is added to the base. */
void usp_arm_access_many(usp_arm_decoder *d, bool loads, unsigned base, uint32_t list,
                         int32_t first, int32_t step);
/* reg = base + amount */
void usp_arm_set(usp_arm_decoder *d, unsigned reg, unsigned base, int32_t amount);
void usp_arm_sum(usp_arm_decoder *d, bool subtracts, unsigned reg, unsigned base, unsigned index,
                 unsigned shift);
void usp_arm_clobber(usp_arm_decoder *d, unsigned reg);
/* bx and blx. */
void usp_arm_branch_to_register(usp_arm_decoder *d, bool links, unsigned reg);
/* Decodes floating-point instructions, whose encoding is the same in ARM and Thumb. */
void usp_arm_decode_coprocessor(usp_arm_decoder *d, uint32_t word);
/* Decodes loads and stores of vector structures, whose fields ARM and Thumb also share. */
void usp_arm_decode_structure(usp_arm_decoder *d, uint32_t word);

bool usp_thumb_decode(usp_arm_decoder *d);
/* Whether the instruction at an address, which has no Thumb bit, makes room on the stack. */
bool usp_thumb_starts_frame(const usp_memory *code, uint64_t address);

#endif
