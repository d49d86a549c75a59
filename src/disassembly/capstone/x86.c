/* The operands of x86 and x86_64. Specification: Intel SDM, volume 2. */
#include "disassembly/capstone/operands.h"

/* Capstone's names for each general register, at 64 and at 32 bits, and its DWARF numbers. */
static const struct {
    x86_reg wide, narrow;
    uint8_t on_x86_64, on_x86;
} general_registers[] = {
    {X86_REG_RAX, X86_REG_EAX, USP_X86_64_RAX, USP_X86_EAX},
    {X86_REG_RCX, X86_REG_ECX, USP_X86_64_RCX, USP_X86_ECX},
    {X86_REG_RDX, X86_REG_EDX, USP_X86_64_RDX, USP_X86_EDX},
    {X86_REG_RBX, X86_REG_EBX, USP_X86_64_RBX, USP_X86_EBX},
    {X86_REG_RSP, X86_REG_ESP, USP_X86_64_RSP, USP_X86_ESP},
    {X86_REG_RBP, X86_REG_EBP, USP_X86_64_RBP, USP_X86_EBP},
    {X86_REG_RSI, X86_REG_ESI, USP_X86_64_RSI, USP_X86_ESI},
    {X86_REG_RDI, X86_REG_EDI, USP_X86_64_RDI, USP_X86_EDI},
    {X86_REG_RIP, X86_REG_EIP, USP_X86_64_RIP, USP_X86_EIP},
};

/* Instructions that have a memory operand, but cannot fault on it. */
static const char without_access[] = "lea nop prefetch* bnd* ud*";
/* Instructions whose addresses come from a vector, or from a register that is no memory operand. */
static const char with_hidden_address[] =
    "vgather* vpgather* vscatter* vpscatter* maskmov* vmaskmovdqu xlatb enter";
/* Instructions whose size of access depends on the CPU's features, or is wrong in Capstone. */
static const char with_unknown_size[] =
    "xsave* xrstor* fxsave* fxrstor* fnsave frstor fnstenv fldenv ljmp lcall";

/* Instructions that write, or update, a first operand in memory. All others only read it. */
static const char storing[] =
    "mov* vmov* kmov* vpmov* vmaskmov* vpmaskmov* stos* set* pop ins* fst* fnst* fist* fbstp "
    "fnsave fxsave* xsave* stmxcsr vstmxcsr pextr* vpextr* extractps vextract* vcvtps2ph "
    "vcompress* vpcompress* sgdt sidt sldt smsw str";
static const char updating[] = "add adc sub sbb and or xor not neg inc dec shl sal shr sar rol ror "
                               "rcl rcr shld shrd bts btr btc xchg xadd cmpxchg*";

static unsigned number_of(const usp_operands *operands, x86_reg reg) {
    bool is_64_bit = operands->arch->word_size == 8;
    for (size_t i = 0; i < USP_COUNT_OF(general_registers); i++)
        if (reg == general_registers[i].wide || reg == general_registers[i].narrow)
            return is_64_bit ? general_registers[i].on_x86_64 : general_registers[i].on_x86;
    if (reg >= X86_REG_R8 && reg <= X86_REG_R15)
        return USP_X86_64_R8 + (unsigned)(reg - X86_REG_R8);
    if (reg >= X86_REG_R8D && reg <= X86_REG_R15D)
        return USP_X86_64_R8 + (unsigned)(reg - X86_REG_R8D);
    return USP_NO_REGISTER;
}

static usp_access locate(const usp_operands *operands, const x86_op_mem *memory) {
    usp_access access = {.address = (uint64_t)memory->disp};
    if (memory->base != X86_REG_INVALID) {
        unsigned number = number_of(operands, memory->base);
        uint64_t base = usp_operands_address_part(operands, number);
        access.has_null_base = base == 0;
        access.address += base + (number == operands->arch->pc ? operands->result->size : 0);
    }
    bool has_index = memory->index != X86_REG_INVALID && memory->index != X86_REG_RIZ &&
                     memory->index != X86_REG_EIZ;
    if (has_index)
        access.address += (uint64_t)memory->scale *
                          usp_operands_address_part(operands, number_of(operands, memory->index));
    if (operands->instruction->detail->x86.addr_size == 4)
        access.address &= UINT32_MAX;
    if (memory->segment == X86_REG_FS || memory->segment == X86_REG_GS)
        operands->result->are_accesses_known = false;
    return access;
}

static usp_access_kind kind_of(const usp_operands *operands, size_t position) {
    if (position == 0 && usp_mnemonic_matches(operands, storing))
        return USP_ACCESS_WRITE;
    if (position == 0 && usp_mnemonic_matches(operands, updating))
        return USP_ACCESS_READ_WRITE;
    return USP_ACCESS_READ;
}

static void add_explicit_accesses(const usp_operands *operands) {
    const cs_x86 *x86 = &operands->instruction->detail->x86;
    for (size_t i = 0; i < x86->op_count; i++) {
        if (x86->operands[i].type != X86_OP_MEM)
            continue;
        usp_access access = locate(operands, &x86->operands[i].mem);
        access.kind = kind_of(operands, i);
        if (!usp_mnemonic_matches(operands, with_unknown_size))
            access.size = x86->operands[i].size;
        usp_operands_add_access(operands, access);
    }
}

static void add_stack_access(const usp_operands *operands) {
    bool is_16_bit = operands->instruction->detail->x86.prefix[2] == X86_PREFIX_OPSIZE;
    uint8_t word = operands->arch->word_size;
    uint8_t size = is_16_bit && usp_mnemonic_matches(operands, "push* pop*") ? 2 : word;
    if (usp_mnemonic_matches(operands, "push pushf* call")) {
        usp_operands_add_stack_access(operands, -size, size, USP_ACCESS_WRITE);
    } else if (usp_mnemonic_matches(operands, "pop popf* ret retf*")) {
        usp_operands_add_stack_access(operands, 0, size, USP_ACCESS_READ);
    } else if (usp_mnemonic_matches(operands, "pushal")) {
        usp_operands_add_stack_access(operands, -8 * size, 8U * size, USP_ACCESS_WRITE);
    } else if (usp_mnemonic_matches(operands, "popal")) {
        usp_operands_add_stack_access(operands, 0, 8U * size, USP_ACCESS_READ);
    } else if (usp_mnemonic_matches(operands, "leave")) {
        uint64_t frame = usp_operands_address_part(operands, operands->arch->fp);
        usp_operands_add_access(operands, (usp_access){.address = frame,
                                                       .size = word,
                                                       .kind = USP_ACCESS_READ,
                                                       .has_null_base = frame == 0});
    }
}

static void find_branch(const usp_operands *operands) {
    const cs_x86_op *first = &operands->instruction->detail->x86.operands[0];
    if (usp_mnemonic_matches(operands, "ret retf*")) {
        usp_operands_branch_to_loaded(operands, 0);
    } else if (usp_mnemonic_matches(operands, "call jmp")) {
        if (first->type == X86_OP_REG)
            usp_operands_branch_to_register(operands, number_of(operands, first->reg));
        else if (first->type == X86_OP_MEM)
            usp_operands_branch_to_loaded(operands, 0);
        else
            operands->result->branch = USP_BRANCH_DIRECT;
    } else if (usp_mnemonic_matches(operands, "lcall ljmp iret*")) {
        operands->result->branch = USP_BRANCH_INDIRECT;
    } else if (usp_mnemonic_matches(operands, "j* loop*")) {
        operands->result->branch = USP_BRANCH_CONDITIONAL;
    }
}

void usp_x86_read_operands(const usp_operands *operands) {
    if (usp_mnemonic_matches(operands, with_hidden_address))
        operands->result->are_accesses_known = false;
    else if (!usp_mnemonic_matches(operands, without_access))
        add_explicit_accesses(operands);
    add_stack_access(operands);
    find_branch(operands);
}
