/* DWARF expressions, as far as call frame information may use them (DWARF 5, 2.5 and 6.4.2).
 * Arithmetic wraps at the target's word size. Takes no locks and allocates nothing. */
#ifndef USP_FORMAT_DWARF_EXPRESSION_H
#define USP_FORMAT_DWARF_EXPRESSION_H

#include "machine/memory.h"
#include "machine/rule.h"

enum {
    USP_DW_OP_ADDR = 0x03,
    USP_DW_OP_DEREF = 0x06,
    USP_DW_OP_CONST1U = 0x08, /* then 1s, 2u, 2s and so on */
    USP_DW_OP_CONST8S = 0x0f,
    USP_DW_OP_CONSTU,
    USP_DW_OP_CONSTS,
    USP_DW_OP_DUP,
    USP_DW_OP_DROP,
    USP_DW_OP_OVER,
    USP_DW_OP_PICK,
    USP_DW_OP_SWAP,
    USP_DW_OP_ROT,
    USP_DW_OP_ABS = 0x19,
    USP_DW_OP_AND,
    USP_DW_OP_DIV,
    USP_DW_OP_MINUS,
    USP_DW_OP_MOD,
    USP_DW_OP_MUL,
    USP_DW_OP_NEG,
    USP_DW_OP_NOT,
    USP_DW_OP_OR,
    USP_DW_OP_PLUS,
    USP_DW_OP_PLUS_UCONST,
    USP_DW_OP_SHL,
    USP_DW_OP_SHR,
    USP_DW_OP_SHRA,
    USP_DW_OP_XOR,
    USP_DW_OP_BRA,
    USP_DW_OP_EQ,
    USP_DW_OP_GE,
    USP_DW_OP_GT,
    USP_DW_OP_LE,
    USP_DW_OP_LT,
    USP_DW_OP_NE,
    USP_DW_OP_SKIP,
    USP_DW_OP_LIT0,
    USP_DW_OP_REG0 = 0x50,
    USP_DW_OP_BREG0 = 0x70,
    USP_DW_OP_REGX = 0x90,
    USP_DW_OP_BREGX = 0x92,
    USP_DW_OP_DEREF_SIZE = 0x94,
    USP_DW_OP_NOP = 0x96,
};

typedef enum usp_evaluation {
    USP_EVALUATED,
    USP_EVALUATION_LACKS_REGISTER,
    USP_EVALUATION_LACKS_MEMORY,
    USP_EVALUATION_INVALID,
} usp_evaluation;

typedef struct usp_expression_inputs {
    const usp_arch *arch;
    const usp_registers *registers;
    const usp_memory *memory;
    uint64_t bias;       /* from the file's addresses to the target's */
    const uint64_t *cfa; /* starts the stack; NULL while the CFA itself is computed */
} usp_expression_inputs;

usp_evaluation usp_expression_evaluate(usp_bytes code, const usp_expression_inputs *inputs,
                                       uint64_t *result);

/* Where `code`, the expression of `location`, is only a register plus an offset or a load from
 * there, replaces `location` with one that needs no evaluation. */
void usp_expression_simplify(usp_bytes code, const usp_arch *arch, usp_location *location);

#endif
