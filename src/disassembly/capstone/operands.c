#include "disassembly/capstone/operands.h"

#include "machine/memory.h"

uint64_t usp_operands_address_part(const usp_operands *operands, unsigned number) {
    if (!usp_registers_has(operands->registers, number)) {
        operands->result->are_accesses_known = false;
        return 0;
    }
    operands->result->address_registers |= usp_bit(number);
    return operands->registers->values[number];
}

void usp_operands_add_access(const usp_operands *operands, usp_access access) {
    usp_disassembly *result = operands->result;
    access.address &= usp_arch_word_mask(operands->arch);
    if (result->access_count < USP_MAX_ACCESSES)
        result->accesses[result->access_count++] = access;
    else
        result->are_accesses_known = false;
}

void usp_operands_add_stack_access(const usp_operands *operands, int64_t offset, uint32_t size,
                                   usp_access_kind kind) {
    unsigned sp = operands->arch->sp;
    if (!usp_registers_has(operands->registers, sp)) {
        operands->result->are_accesses_known = false;
        return;
    }
    uint64_t base = operands->registers->values[sp];
    usp_operands_add_access(operands, (usp_access){.address = base + (uint64_t)offset,
                                                   .size = size,
                                                   .kind = kind,
                                                   .has_null_base = base == 0});
}

void usp_operands_branch_to_register(const usp_operands *operands, unsigned number) {
    usp_disassembly *result = operands->result;
    result->branch = USP_BRANCH_INDIRECT;
    result->has_target = usp_registers_has(operands->registers, number);
    result->target = result->has_target ? operands->registers->values[number] : 0;
}

void usp_operands_branch_to_loaded(const usp_operands *operands, uint32_t offset) {
    usp_disassembly *result = operands->result;
    result->branch = USP_BRANCH_INDIRECT;
    result->has_target =
        result->are_accesses_known && result->access_count > 0 &&
        usp_memory_read_uint(operands->memory, result->accesses[0].address + offset,
                             operands->arch->word_size, &result->target);
}
