/* Windows ARM64 unwind data, full (.xdata) or packed into its row. Borrows the file's bytes.
 * Specification: Microsoft's "ARM64 exception handling". One code stands for one instruction: a
 * prologue's codes run from its last instruction to its first, and an epilogue's are in the order
 * of execution. */
#ifndef USP_FORMAT_PE_ARM64_UNWIND_H
#define USP_FORMAT_PE_ARM64_UNWIND_H

#include "format/pe/functions.h"

enum {
    USP_ARM64_NO_REGISTER = 0xff,
    USP_ARM64_MAX_PACKED_CODES = 128, /* bytes */
};

/* The first byte of each code, with its operands zero. */
enum {
    USP_ARM64_ALLOC_S = 0x00,
    USP_ARM64_SAVE_R19R20_X = 0x20,
    USP_ARM64_SAVE_FPLR = 0x40,
    USP_ARM64_SAVE_FPLR_X = 0x80,
    USP_ARM64_ALLOC_M = 0xc0,
    USP_ARM64_SAVE_REGP = 0xc8,
    USP_ARM64_SAVE_REGP_X = 0xcc,
    USP_ARM64_SAVE_REG = 0xd0,
    USP_ARM64_SAVE_REG_X = 0xd4,
    USP_ARM64_SAVE_LRPAIR = 0xd6,
    USP_ARM64_SAVE_FREGP = 0xd8,
    USP_ARM64_SAVE_FREGP_X = 0xda,
    USP_ARM64_SAVE_FREG = 0xdc,
    USP_ARM64_SAVE_FREG_X = 0xde,
    USP_ARM64_ALLOC_Z = 0xdf,
    USP_ARM64_ALLOC_L = 0xe0,
    USP_ARM64_SET_FP,
    USP_ARM64_ADD_FP,
    USP_ARM64_NOP,
    USP_ARM64_END,
    USP_ARM64_END_C, /* the codes of the parent's prologue follow */
    USP_ARM64_SAVE_NEXT,
    USP_ARM64_SAVE_ANY_REG,
    USP_ARM64_TRAP_FRAME, /* this and the next four stand for no instruction */
    USP_ARM64_MACHINE_FRAME,
    USP_ARM64_CONTEXT,
    USP_ARM64_EC_CONTEXT,
    USP_ARM64_CLEAR_UNWOUND_TO_CALL,
    USP_ARM64_SPARE = 0xf8, /* From here on, each code is one instruction that moves nothing. */
    USP_ARM64_PAC_SIGN_LR = 0xfc,
};

/* Undoing a code loads its registers from sp + offset, then adds `release` to sp. */
typedef struct usp_arm64_code {
    uint8_t operation;     /* its first byte, operands and all */
    uint8_t first, second; /* x0 to x30, or USP_ARM64_NO_REGISTER */
    uint32_t offset;       /* for set_fp and add_fp, how far fp lies above sp */
    uint32_t release;
} usp_arm64_code;

/* A function's unwind data. Do not copy the struct, since `codes` may point into it. */
typedef struct usp_arm64_unwind {
    uint32_t instruction_count;
    usp_bytes codes;
    usp_bytes epilogues;     /* a word for each */
    bool ends_with_epilogue; /* then that is its only one */
    uint32_t last_epilogue_codes;
    uint8_t unpacked[USP_ARM64_MAX_PACKED_CODES];
} usp_arm64_unwind;

usp_status usp_arm64_unwind_read(const usp_pe *pe, usp_pe_function function,
                                 usp_arm64_unwind *unwind, usp_error *err);

/* Writes the codes that packed data stands for. */
usp_status usp_arm64_unwind_unpack(uint32_t packed, usp_arm64_unwind *unwind, usp_error *err);

/* A cursor at the first code that must be undone at the function's Nth instruction. */
usp_cursor usp_arm64_codes_at(const usp_arm64_unwind *unwind, uint32_t instruction);

/* False at the end code, at the end of the data, or when the cursor fails. */
bool usp_arm64_next_code(usp_cursor *codes, usp_arm64_code *code);

#endif
