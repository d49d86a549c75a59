/* Windows x64 unwind data (UNWIND_INFO), versions 1 and 2. Borrows the file's bytes.
 * Specification: Microsoft's "x64 exception handling". The codes describe a prologue, from its last
 * instruction to its first. Registers go by their numbers in instructions, not DWARF's. */
#ifndef USP_FORMAT_PE_X64_UNWIND_H
#define USP_FORMAT_PE_X64_UNWIND_H

#include "format/pe/functions.h"

enum {
    USP_X64_MAX_CHAIN = 32 /* as many parents as Windows follows */
};

typedef struct usp_x64_unwind {
    uint8_t version;
    uint8_t prologue_size;
    uint8_t frame_register; /* 0 if there is none */
    uint8_t frame_offset;   /* how far it points above the frame's base, in bytes */
    usp_cursor codes;
    bool has_parent;
    usp_pe_function parent; /* whose prologue ran before this fragment's */
} usp_x64_unwind;

typedef enum usp_x64_action {
    USP_X64_NOTHING, /* saves of vector registers, and version 2's positions of epilogues */
    USP_X64_PUSH,
    USP_X64_ALLOCATE,
    USP_X64_SET_FRAME_REGISTER,
    USP_X64_SAVE,          /* at `amount` from the frame's base */
    USP_X64_MACHINE_FRAME, /* above `amount` bytes of error code */
} usp_x64_action;

typedef struct usp_x64_code {
    usp_x64_action action;
    uint8_t done_at; /* the offset of the instruction after its own */
    uint8_t number;  /* of the register */
    uint32_t amount; /* in bytes */
} usp_x64_code;

/* A row that only points to another row reads as a fragment with a parent and no codes. */
usp_status usp_x64_unwind_read(const usp_pe *pe, usp_pe_function function, usp_x64_unwind *unwind,
                               usp_error *err);

/* Takes a code off `unwind->codes`. False when none is left, or that cursor has failed. */
bool usp_x64_next_code(usp_x64_unwind *unwind, usp_x64_code *code);

/* Where the function starts that a fragment belongs to. */
uint32_t usp_x64_function_start(const usp_pe *pe, usp_pe_function fragment);

#endif
