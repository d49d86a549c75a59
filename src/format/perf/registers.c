#include "format/perf/registers.h"

#define NONE USP_NO_REGISTER

enum { PERF_AARCH64_PC = 32, PERF_32_BIT_REGISTERS = 16, WORD = 8 };

/* ax, bx, cx, dx, si, di, bp, sp, ip, the flags, six segment registers, then r8 to r15. */
static const uint8_t x86_64_order[] = {
    USP_X86_64_RAX,
    USP_X86_64_RBX,
    USP_X86_64_RCX,
    USP_X86_64_RDX,
    USP_X86_64_RSI,
    USP_X86_64_RDI,
    USP_X86_64_RBP,
    USP_X86_64_RSP,
    USP_X86_64_RIP,
    NONE,
    NONE,
    NONE,
    NONE,
    NONE,
    NONE,
    NONE,
    USP_X86_64_R8,
    USP_X86_64_R8 + 1,
    USP_X86_64_R8 + 2,
    USP_X86_64_R8 + 3,
    USP_X86_64_R8 + 4,
    USP_X86_64_R8 + 5,
    USP_X86_64_R8 + 6,
    USP_X86_64_R8 + 7,
};
static const uint8_t x86_order[] = {
    USP_X86_EAX, USP_X86_EBX, USP_X86_ECX, USP_X86_EDX, USP_X86_ESI,
    USP_X86_EDI, USP_X86_EBP, USP_X86_ESP, USP_X86_EIP,
};

/* aarch64 and arm number their registers as DWARF does. A 64-bit kernel also puts arm's pc where
 * aarch64 has its own. */
#define EIGHT_FROM(n) (n), (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7
#define EIGHT_NONE NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE
static const uint8_t aarch64_order[] = {EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16),
                                        EIGHT_FROM(24), PERF_AARCH64_PC};
static const uint8_t arm_order[] = {EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_NONE, EIGHT_NONE,
                                    USP_ARM_PC};

/* Our number for each of perf's. */
static usp_bytes order_of(usp_cpu cpu) {
    switch (cpu) {
    case USP_CPU_X86_64:
        return (usp_bytes){x86_64_order, sizeof x86_64_order};
    case USP_CPU_X86:
        return (usp_bytes){x86_order, sizeof x86_order};
    case USP_CPU_AARCH64:
        return (usp_bytes){aarch64_order, sizeof aarch64_order};
    case USP_CPU_ARM:
        return (usp_bytes){arm_order, sizeof arm_order};
    default:
        return (usp_bytes){0};
    }
}

bool usp_perf_convert_registers(usp_cpu machine, const usp_perf_sample *sample,
                                usp_registers *registers) {
    registers->cpu = usp_process_cpu(machine, sample->abi != USP_PERF_ABI_32);
    registers->reserved = 0;
    usp_bytes order = order_of(registers->cpu);
    usp_bytes words = sample->registers;
    uint64_t valid = 0;
    uint64_t mask = sample->register_mask & (usp_bit((unsigned)order.size) - 1);
    for (size_t at = 0; mask && at + WORD <= words.size; at += WORD, mask &= mask - 1) {
        unsigned number = order.data[usp_lowest_bit(mask)];
        if (number == NONE)
            continue;
        registers->values[number] = usp_load_le64(words.data + at);
        valid |= usp_bit(number);
    }
    registers->valid = valid;
    const usp_arch *arch = usp_arch_of(registers->cpu);
    return arch && usp_registers_has(registers, arch->pc) && usp_registers_has(registers, arch->sp);
}

uint64_t usp_perf_register_mask(usp_cpu machine) {
    unsigned count = machine == USP_CPU_ARM ? PERF_32_BIT_REGISTERS : PERF_AARCH64_PC + 1;
    usp_bytes order = order_of(machine);
    uint64_t mask = 0;
    for (unsigned index = 0; index < count && index < order.size; index++)
        if (order.data[index] != NONE)
            mask |= usp_bit(index);
    return mask;
}

usp_cpu usp_perf_guess_machine(uint64_t mask, usp_cpu likely) {
    if (mask & usp_bit(PERF_AARCH64_PC))
        return USP_CPU_AARCH64;
    return mask >> PERF_32_BIT_REGISTERS ? USP_CPU_X86_64 : likely;
}
