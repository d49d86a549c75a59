/* The operands of 32-bit ARM and Thumb. An instruction's condition is taken to hold, as it does for
 * one that has faulted. Specification: Arm ARM, the A32 and T32 instruction sets. */
#include "disassembly/capstone/operands.h"

static const char loading[] = "ldr* lda* ldm* vld* tbb tbh pop vpop";
static const char storing[] = "str* stl* stm* vst* push vpush";

static unsigned number_of(int reg) {
    if (reg >= ARM_REG_R0 && reg <= ARM_REG_R12)
        return (unsigned)(reg - ARM_REG_R0);
    return reg == ARM_REG_SP   ? USP_ARM_SP
           : reg == ARM_REG_LR ? USP_ARM_LR
           : reg == ARM_REG_PC ? USP_ARM_PC
                               : USP_NO_REGISTER;
}

static uint32_t size_of(int reg) {
    return reg >= ARM_REG_D0 && reg <= ARM_REG_D31 ? 8 : 4;
}

/* As an operand, the pc reads as two instructions ahead. */
static uint64_t base_of(const usp_operands *operands, int reg) {
    uint64_t value = usp_operands_address_part(operands, number_of(reg));
    if (reg != ARM_REG_PC)
        return value;
    if (!(value & 1))
        return value + 8;
    return (value + 4) & ~(uint64_t)(usp_mnemonic_matches(operands, "tbb tbh") ? 1 : 3);
}

static uint32_t index_of(const usp_operands *operands, const cs_arm_op *operand) {
    if (operand->mem.index == ARM_REG_INVALID)
        return 0;
    uint64_t index = usp_operands_address_part(operands, number_of((int)operand->mem.index));
    unsigned amount = operand->shift.value;
    if (operand->shift.type == ARM_SFT_LSL)
        index <<= amount;
    else if (operand->shift.type == ARM_SFT_LSR)
        index >>= amount;
    else if (operand->shift.type == ARM_SFT_ASR)
        index = (uint64_t)usp_sign_extend(index, 32) >> amount;
    else if (operand->shift.type != ARM_SFT_INVALID)
        operands->result->are_accesses_known = false;
    return (uint32_t)(operand->subtracted ? 0 - index : index);
}

static uint32_t single_size(const usp_operands *operands) {
    if (usp_mnemonic_matches(operands, "ldrb* strb* ldrsb* ldrexb strexb ldab stlb ldaexb stlexb "
                                       "tbb swpb"))
        return 1;
    if (usp_mnemonic_matches(operands, "ldrh* strh* ldrsh* ldrexh strexh ldah stlh ldaexh stlexh "
                                       "tbh"))
        return 2;
    if (usp_mnemonic_matches(operands, "ldrd strd ldrexd strexd ldaexd stlexd"))
        return 8;
    if (usp_mnemonic_matches(operands, "vldr vstr"))
        return size_of(operands->instruction->detail->arm.operands[0].reg);
    return usp_mnemonic_matches(operands, "v*") ? 0 : 4;
}

static void add_single(const usp_operands *operands, usp_access_kind kind) {
    const cs_arm *arm = &operands->instruction->detail->arm;
    size_t position = 0;
    while (position < arm->op_count && arm->operands[position].type != ARM_OP_MEM)
        position++;
    if (position == arm->op_count) {
        operands->result->are_accesses_known = false;
        return;
    }
    const cs_arm_op *operand = &arm->operands[position];
    uint64_t base = base_of(operands, (int)operand->mem.base);
    /* Capstone gives some negative offsets with their sign, and some with a flag instead. */
    int32_t offset =
        operand->subtracted && operand->mem.disp > 0 ? -operand->mem.disp : operand->mem.disp;
    /* NEON's loads and stores have no offset, and Capstone puts their alignment in its place. */
    if (usp_mnemonic_matches(operands, "vld1 vld2 vld3 vld4 vst1 vst2 vst3 vst4"))
        offset = 0;
    else
        offset = (int32_t)((uint32_t)offset + index_of(operands, operand));
    usp_operands_add_access(operands, (usp_access){.address = base + (uint32_t)offset,
                                                   .size = single_size(operands),
                                                   .kind = kind,
                                                   .has_null_base = base == 0});
    if (kind == USP_ACCESS_READ && position > 0 && arm->operands[0].reg == ARM_REG_PC)
        usp_operands_branch_to_loaded(operands, 0);
}

/* A list of registers, which follows the base unless that is the implicit sp. */
static void add_multiple(const usp_operands *operands, usp_access_kind kind) {
    const cs_arm *arm = &operands->instruction->detail->arm;
    bool is_implicit = usp_mnemonic_matches(operands, "push pop vpush vpop");
    uint32_t size = 0;
    for (size_t i = is_implicit ? 0 : 1; i < arm->op_count; i++)
        size += size_of(arm->operands[i].reg);
    int64_t offset = 0;
    if (usp_mnemonic_matches(operands, "push vpush ldmdb stmdb vldmdb vstmdb"))
        offset = -(int64_t)size;
    else if (usp_mnemonic_matches(operands, "ldmda stmda"))
        offset = 4 - (int64_t)size;
    else if (usp_mnemonic_matches(operands, "ldmib stmib"))
        offset = 4;

    if (is_implicit) {
        usp_operands_add_stack_access(operands, offset, size, kind);
    } else {
        uint64_t base = base_of(operands, arm->operands[0].reg);
        usp_operands_add_access(operands, (usp_access){.address = base + (uint64_t)offset,
                                                       .size = size,
                                                       .kind = kind,
                                                       .has_null_base = base == 0});
    }
    if (kind == USP_ACCESS_READ && size > 0 && arm->operands[arm->op_count - 1].reg == ARM_REG_PC)
        usp_operands_branch_to_loaded(operands, size - 4);
}

static void find_branch(const usp_operands *operands) {
    const cs_arm *arm = &operands->instruction->detail->arm;
    const cs_arm_op *first = &arm->operands[0];
    bool has_register = arm->op_count > 0 && first->type == ARM_OP_REG;
    if (usp_mnemonic_matches(operands, "bx blx") && has_register)
        usp_operands_branch_to_register(operands, number_of(first->reg));
    else if (usp_mnemonic_matches(operands, "b bl blx"))
        operands->result->branch =
            arm->cc == ARM_CC_AL ? USP_BRANCH_DIRECT : USP_BRANCH_CONDITIONAL;
    else if (usp_mnemonic_matches(operands, "cbz cbnz"))
        operands->result->branch = USP_BRANCH_CONDITIONAL;
    else if (has_register && first->reg == ARM_REG_PC &&
             !usp_mnemonic_matches(operands, "cmp cmn tst teq"))
        operands->result->branch = USP_BRANCH_INDIRECT;
}

void usp_arm_read_operands(const usp_operands *operands) {
    unsigned kind = usp_mnemonic_matches(operands, loading)   ? USP_ACCESS_READ
                    : usp_mnemonic_matches(operands, storing) ? USP_ACCESS_WRITE
                    : usp_mnemonic_matches(operands, "swp*")  ? USP_ACCESS_READ_WRITE
                                                              : 0;
    if (usp_mnemonic_matches(operands, "ldc* stc* fldm* fstm* rfe* srs*"))
        operands->result->are_accesses_known = false;
    else if (kind == 0)
        find_branch(operands);
    else if (usp_mnemonic_matches(operands, "ldm* stm* vldm* vstm* push pop vpush vpop"))
        add_multiple(operands, (usp_access_kind)kind);
    else
        add_single(operands, (usp_access_kind)kind);
    if (usp_mnemonic_matches(operands, "tbb tbh"))
        operands->result->branch = USP_BRANCH_INDIRECT;
}
