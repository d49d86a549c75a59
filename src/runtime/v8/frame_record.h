/* Finds the return address at any instruction of V8's code, which has no unwind tables. Most of the
 * time rbp points at the frame record. But many builtins build no frame, others build one only on
 * some paths, and JavaScript's calling convention moves return addresses into registers. So this
 * follows the code forwards, to where it builds a frame, leaves one or returns. Allocates
 * nothing. */
#ifndef USP_RUNTIME_V8_FRAME_RECORD_H
#define USP_RUNTIME_V8_FRAME_RECORD_H

#include "machine/memory.h"

typedef enum usp_v8_term_kind {
    USP_V8_UNKNOWN,
    USP_V8_SUM,    /* base + offset */
    USP_V8_STORED, /* the word at base + offset */
} usp_v8_term_kind;

/* A value, in terms of the registers and the stack as they are at the instruction. */
typedef struct usp_v8_term {
    uint8_t kind, base;
    int16_t offset;
} usp_v8_term;

typedef struct usp_v8_frame_record {
    usp_v8_term return_address, caller_fp;
    bool is_certain; /* false if the code did not show the record, which is then the likeliest */
} usp_v8_frame_record;

/* The record that rbp points at. */
usp_v8_frame_record usp_v8_record_at_fp(bool is_certain);
/* Where the return address and the caller's rbp are in a function that has just been called. */
usp_v8_frame_record usp_v8_record_at_entry(void);

bool usp_v8_record_is_at_fp(const usp_v8_frame_record *record);

usp_v8_frame_record usp_v8_find_record_in_builtin(const usp_memory *code, uint64_t pc);

/* Code that is generated at run time has a frame except at its very start and end, so less of it is
 * read. */
usp_v8_frame_record usp_v8_find_record_in_generated_code(const usp_memory *code, uint64_t pc);

/* False if the term needs a register or a word of the stack that is not at hand. */
bool usp_v8_evaluate(usp_v8_term term, const usp_registers *registers, const usp_memory *stack,
                     uint64_t *value);

#endif
