#include "format/perf/registers.h"

#define NONE USP_NO_REGISTER

enum { PERF_AARCH64_PC = 32, PERF_32_BIT_REGISTERS = 16 };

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

static unsigned our_number(usp_cpu cpu, unsigned index) {
    switch (cpu) {
    case USP_CPU_X86_64:
        return index < USP_COUNT_OF(x86_64_order) ? x86_64_order[index] : NONE;
    case USP_CPU_X86:
        return index < USP_COUNT_OF(x86_order) ? x86_order[index] : NONE;
    case USP_CPU_AARCH64:
        return index <= PERF_AARCH64_PC ? index : NONE;
    case USP_CPU_ARM: /* under a 64-bit kernel, the pc is where aarch64 has it */
        if (index == PERF_AARCH64_PC)
            return USP_ARM_PC;
        return index < PERF_32_BIT_REGISTERS ? index : NONE;
    default:
        return NONE;
    }
}

bool usp_perf_convert_registers(usp_cpu machine, const usp_perf_sample *sample,
                                usp_registers *registers) {
    registers->cpu = usp_process_cpu(machine, sample->abi != USP_PERF_ABI_32);
    registers->reserved = 0;
    registers->valid = 0;
    usp_cursor c = usp_cursor_over("registers", sample->registers);
    for (uint64_t mask = sample->register_mask; mask && usp_cursor_remaining(&c);
         mask &= mask - 1) {
        unsigned number = our_number(registers->cpu, usp_lowest_bit(mask));
        uint64_t value = usp_cursor_u64(&c);
        if (number != NONE)
            usp_registers_set(registers, number, value);
    }
    const usp_arch *arch = usp_arch_of(registers->cpu);
    return arch && usp_registers_has(registers, arch->pc) && usp_registers_has(registers, arch->sp);
}

uint64_t usp_perf_register_mask(usp_cpu machine) {
    unsigned count = machine == USP_CPU_ARM ? PERF_32_BIT_REGISTERS : PERF_AARCH64_PC + 1;
    uint64_t mask = 0;
    for (unsigned index = 0; index < count; index++)
        if (our_number(machine, index) != NONE)
            mask |= usp_bit(index);
    return mask;
}

usp_cpu usp_perf_guess_machine(uint64_t mask, usp_cpu likely) {
    if (mask & usp_bit(PERF_AARCH64_PC))
        return USP_CPU_AARCH64;
    return mask >> PERF_32_BIT_REGISTERS ? USP_CPU_X86_64 : likely;
}
