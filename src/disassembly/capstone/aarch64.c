/* The operands of aarch64. Specification: Arm ARM, the A64 instruction set. */
#include "disassembly/capstone/operands.h"

#include "base/text.h"

static unsigned number_of(unsigned reg) {
    if (reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28)
        return reg - ARM64_REG_X0;
    if (reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30)
        return reg - ARM64_REG_W0;
    if (reg == ARM64_REG_X29 || reg == ARM64_REG_X30)
        return reg == ARM64_REG_X29 ? USP_AARCH64_FP : USP_AARCH64_LR;
    return reg == ARM64_REG_SP ? USP_AARCH64_SP : USP_NO_REGISTER;
}

/* A register's size in bytes; 0 for a vector, whose lanes decide how much is moved. */
static uint32_t size_of(unsigned reg) {
    static const struct {
        unsigned first, last;
        uint32_t size;
    } ranges[] = {
        {ARM64_REG_B0, ARM64_REG_B31, 1},  {ARM64_REG_H0, ARM64_REG_H31, 2},
        {ARM64_REG_S0, ARM64_REG_S31, 4},  {ARM64_REG_D0, ARM64_REG_D31, 8},
        {ARM64_REG_Q0, ARM64_REG_Q31, 16}, {ARM64_REG_V0, ARM64_REG_V31, 0},
        {ARM64_REG_W0, ARM64_REG_W30, 4},  {ARM64_REG_WZR, ARM64_REG_WZR, 4},
    };
    for (size_t i = 0; i < USP_COUNT_OF(ranges); i++)
        if (reg >= ranges[i].first && reg <= ranges[i].last)
            return ranges[i].size;
    return 8;
}

/* The operands before the address are the registers that are moved. */
static uint32_t moved_size(const usp_operands *operands, size_t address_position) {
    const cs_arm64_op *moved = &operands->instruction->detail->arm64.operands[address_position - 1];
    const char *mnemonic = operands->result->mnemonic;
    uint32_t size = usp_ends_with(mnemonic, "b")    ? 1
                    : usp_ends_with(mnemonic, "h")  ? 2
                    : usp_ends_with(mnemonic, "sw") ? 4
                                                    : size_of(moved->reg);
    bool is_pair = usp_mnemonic_matches(operands, "ldp* stp ldnp stnp ldxp stxp ldaxp stlxp");
    return is_pair ? 2 * size : size;
}

static uint64_t index_of(const usp_operands *operands, const cs_arm64_op *operand) {
    unsigned reg = operand->mem.index;
    if (reg == ARM64_REG_INVALID || reg == ARM64_REG_XZR || reg == ARM64_REG_WZR)
        return 0;
    uint64_t index = usp_operands_address_part(operands, number_of(reg));
    if (operand->ext == ARM64_EXT_SXTW)
        index = (uint64_t)usp_sign_extend(index, 32);
    else if (operand->ext == ARM64_EXT_UXTW)
        index &= UINT32_MAX;
    return index << operand->shift.value;
}

static void add_load_or_store(const usp_operands *operands, usp_access_kind kind) {
    const cs_arm64 *arm64 = &operands->instruction->detail->arm64;
    size_t position = 1;
    while (position < arm64->op_count && arm64->operands[position].type == ARM64_OP_REG)
        position++;
    if (position >= arm64->op_count) {
        operands->result->are_accesses_known = false;
        return;
    }
    const cs_arm64_op *operand = &arm64->operands[position];
    usp_access access = {.size = moved_size(operands, position), .kind = kind};
    if (operand->type == ARM64_OP_MEM) {
        uint64_t base = usp_operands_address_part(operands, number_of(operand->mem.base));
        access.address = base + index_of(operands, operand) + (uint64_t)(int64_t)operand->mem.disp;
        access.has_null_base = base == 0;
    } else {
        access.address = (uint64_t)operand->imm; /* a literal near the code */
    }
    usp_operands_add_access(operands, access);
}

/* memset clears whole cache lines with "dc zva". */
static void add_cache_operation(const usp_operands *operands) {
    const cs_arm64 *arm64 = &operands->instruction->detail->arm64;
    if (arm64->op_count != 2 || !usp_starts_with(operands->instruction->op_str, "zva")) {
        operands->result->are_accesses_known = false;
        return;
    }
    uint64_t base = usp_operands_address_part(operands, number_of(arm64->operands[1].reg));
    usp_operands_add_access(
        operands,
        (usp_access){.address = base, .kind = USP_ACCESS_WRITE, .has_null_base = base == 0});
}

static void find_branch(const usp_operands *operands) {
    const cs_arm64 *arm64 = &operands->instruction->detail->arm64;
    bool has_condition = arm64->cc != ARM64_CC_INVALID && arm64->cc != ARM64_CC_AL;
    if (usp_mnemonic_matches(operands, "br blr ret"))
        usp_operands_branch_to_register(
            operands, arm64->op_count ? number_of(arm64->operands[0].reg) : USP_AARCH64_LR);
    else if (usp_mnemonic_matches(operands, "b bl"))
        operands->result->branch = has_condition ? USP_BRANCH_CONDITIONAL : USP_BRANCH_DIRECT;
    else if (usp_mnemonic_matches(operands, "cbz cbnz tbz tbnz"))
        operands->result->branch = USP_BRANCH_CONDITIONAL;
}

void usp_aarch64_read_operands(const usp_operands *operands) {
    if (usp_mnemonic_matches(operands, "ld*"))
        add_load_or_store(operands, USP_ACCESS_READ);
    else if (usp_mnemonic_matches(operands, "st*"))
        add_load_or_store(operands, USP_ACCESS_WRITE);
    else if (usp_mnemonic_matches(operands, "dc ic"))
        add_cache_operation(operands);
    else
        find_branch(operands);
}
