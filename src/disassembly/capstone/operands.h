/* What the files for each CPU share, as they turn Capstone's operands into accesses and targets.
 * Capstone 4 often says wrongly whether an operand is read or written, so those files decide that
 * from the mnemonic. */
#ifndef USP_DISASSEMBLY_CAPSTONE_OPERANDS_H
#define USP_DISASSEMBLY_CAPSTONE_OPERANDS_H

#include "disassembly/disassembly.h"

#include <capstone/capstone.h>

typedef struct usp_operands {
    const cs_insn *instruction;
    const usp_arch *arch;
    const usp_registers *registers;
    const usp_memory *memory;
    usp_disassembly *result; /* has its text, mnemonic and size already */
} usp_operands;

/* Each fills in the accesses and the branch. */
typedef void usp_operands_fn(const usp_operands *operands);
usp_operands_fn usp_x86_read_operands, usp_aarch64_read_operands, usp_arm_read_operands;

static inline bool usp_mnemonic_matches(const usp_operands *operands, const char *patterns) {
    return usp_disassembly_matches(operands->result, patterns);
}

/* The value of a register that a memory operand names. If that is not known, as it never is for
 * USP_NO_REGISTER, the accesses become unknown. */
uint64_t usp_operands_address_part(const usp_operands *operands, unsigned number);

/* Cuts the address down to the CPU's word. */
void usp_operands_add_access(const usp_operands *operands, usp_access access);
/* Adds an implicit access at an offset from sp. */
void usp_operands_add_stack_access(const usp_operands *operands, int64_t offset, uint32_t size,
                                   usp_access_kind kind);

/* Each makes the instruction an indirect branch. */
void usp_operands_branch_to_register(const usp_operands *operands, unsigned number);
/* The target is the word at an offset within the first access. */
void usp_operands_branch_to_loaded(const usp_operands *operands, uint32_t offset);

#endif
