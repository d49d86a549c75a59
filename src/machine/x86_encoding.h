/* Splits an x86 or x86_64 instruction into its fields, which also gives its length. Knows the
 * legacy, VEX, EVEX and XOP encodings, but not APX. Specification: Intel SDM volume 2, chapter 2
 * and appendix A. */
#ifndef USP_MACHINE_X86_ENCODING_H
#define USP_MACHINE_X86_ENCODING_H

#include "machine/arch.h"

enum {
    USP_X86_MAX_SIZE = 15,
    /* Splitting may look this far before it finds an instruction too long. */
    USP_X86_LOOKAHEAD = 32,
};

/* From a register's number in 64-bit instructions to its DWARF number. Others pass through. */
static inline unsigned usp_x86_64_dwarf_number(unsigned number) {
    static const uint8_t first_eight[] = {USP_X86_64_RAX, USP_X86_64_RCX, USP_X86_64_RDX,
                                          USP_X86_64_RBX, USP_X86_64_RSP, USP_X86_64_RBP,
                                          USP_X86_64_RSI, USP_X86_64_RDI};
    return number < USP_COUNT_OF(first_eight) ? first_eight[number] : number;
}

typedef enum usp_x86_map {
    USP_X86_MAP_PLAIN,
    USP_X86_MAP_0F,
    USP_X86_MAP_0F38,
    USP_X86_MAP_0F3A,
} usp_x86_map;

/* Registers go by their numbers in the encoding; absent ones are USP_NO_REGISTER. */
typedef struct usp_x86_fields {
    int64_t immediate;
    int32_t displacement;
    uint8_t size;
    uint8_t map, opcode;
    uint8_t rex;    /* also from VEX and EVEX */
    uint8_t repeat; /* the prefix F2 or F3, or 0 */
    bool is_16_bit; /* the prefix 66 */
    bool is_vector; /* VEX, EVEX or XOP */
    uint8_t vector_register;

    uint8_t reg;
    uint8_t rm; /* if the operand is a register */
    uint8_t base, index, index_shift;
    bool is_memory;
    bool is_relative;     /* to the next instruction */
    bool has_odd_address; /* it is in fs or gs, or is narrower than a word */
} usp_x86_fields;

enum {
    USP_REX_B = 1,
    USP_REX_X = 2,
    USP_REX_R = 4,
    USP_REX_W = 8,
};

bool usp_x86_split(const uint8_t bytes[USP_X86_LOOKAHEAD], bool is_64, usp_x86_fields *fields);

#endif
