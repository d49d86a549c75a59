/* The instruction that a thread is about to run: its text, the memory that it touches, and where it
 * leads. Capstone decodes it, and is loaded on first use. The first call takes a few milliseconds
 * and later ones a few microseconds. Any thread may call, but no signal handler. */
#ifndef USP_DISASSEMBLY_DISASSEMBLY_H
#define USP_DISASSEMBLY_DISASSEMBLY_H

#include "base/error.h"
#include "machine/arch.h"

enum {
    USP_MAX_ACCESSES = 4,
    USP_MNEMONIC_SIZE = 32,
    USP_INSTRUCTION_TEXT_SIZE = 200,
};

typedef enum usp_access_kind {
    USP_ACCESS_READ = 1,
    USP_ACCESS_WRITE = 2,
    USP_ACCESS_READ_WRITE = USP_ACCESS_READ | USP_ACCESS_WRITE,
} usp_access_kind;

typedef struct usp_access {
    uint64_t address;
    uint32_t size; /* 0 if it is not known */
    usp_access_kind kind;
    bool has_null_base; /* the address is an offset from a register that holds 0 */
} usp_access;

typedef enum usp_branch {
    USP_BRANCH_NONE,
    USP_BRANCH_DIRECT, /* a call or a jump to an address that the instruction holds */
    USP_BRANCH_CONDITIONAL,
    USP_BRANCH_INDIRECT, /* a call or a jump through a register or memory, or a return */
} usp_branch;

typedef struct usp_disassembly {
    char text[USP_INSTRUCTION_TEXT_SIZE]; /* for x86, in Intel's syntax */
    char mnemonic[USP_MNEMONIC_SIZE];     /* without prefixes, and on arm without its condition */
    uint8_t size;

    /* False if an address rests on what the registers do not give, such as the base of x86's fs. */
    bool are_accesses_known;
    uint8_t access_count;
    usp_access accesses[USP_MAX_ACCESSES]; /* in the order of the operands, then push or pop */
    uint64_t address_registers;            /* a bit for each that a memory operand names */

    usp_branch branch;
    bool has_target; /* only an indirect branch has one, and only if it could be read */
    uint64_t target;
} usp_disassembly;

/* Reads the instruction at the registers' pc, which carries its Thumb bit, from `memory`. To give
 * bare code, make it the window. Fails with USP_E_UNSUPPORTED without Capstone or for a CPU that it
 * lacks, with USP_E_MISSING without the code, and with USP_E_MALFORMED if Capstone does not know
 * the instruction. */
usp_status usp_disassemble(const usp_registers *registers, const usp_memory *memory,
                           usp_disassembly *result, usp_error *err);

/* Whether the mnemonic matches one of `patterns`, which blanks separate. A pattern that ends in an
 * asterisk matches whatever starts with the rest. */
bool usp_disassembly_matches(const usp_disassembly *instruction, const char *patterns);

#endif
