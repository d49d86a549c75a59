#include "source/process/linux/registers.h"

#include "base/text.h"
#include "format/elf/core.h"
#include "source/call_names.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

/* ptrace gives a thread's registers in the layout of the mode that it runs in. */
static const struct {
    size_t block_size;
    uint8_t arguments[USP_CALL_ARGUMENTS];
} conventions[] = {
    [USP_CPU_X86_64] = {.block_size = 216,
                        .arguments = {USP_X86_64_RDI, USP_X86_64_RSI, USP_X86_64_RDX,
                                      USP_X86_64_R8 + 2, USP_X86_64_R8, USP_X86_64_R8 + 1}},
    [USP_CPU_X86] = {.block_size = 68,
                     .arguments = {USP_X86_EBX, USP_X86_ECX, USP_X86_EDX, USP_X86_ESI, USP_X86_EDI,
                                   USP_X86_EBP}},
    [USP_CPU_AARCH64] = {.block_size = 272, .arguments = {0, 1, 2, 3, 4, 5}},
    [USP_CPU_ARM] = {.block_size = 72, .arguments = {0, 1, 2, 3, 4, 5}},
};

/* The kernel shows a system call's number and arguments, or -1; and then sp and the pc. */
bool usp_parse_blocked_registers(usp_bytes text, usp_cpu cpu, usp_registers *registers) {
    const usp_arch *arch = usp_arch_of(cpu);
    usp_bytes line = {0};
    usp_take_line(&text, &line);
    usp_take_word(&line);
    uint64_t values[USP_CALL_ARGUMENTS + 2];
    size_t count = 0;
    while (count < USP_COUNT_OF(values) && usp_parse_hex(usp_take_word(&line), &values[count]))
        count++;
    if (count < 2 || !arch)
        return false;
    *registers = (usp_registers){.cpu = cpu};
    for (size_t i = 0; i < count - 2; i++)
        usp_registers_set(registers, conventions[cpu].arguments[i], values[i]);
    usp_registers_set(registers, arch->sp, values[count - 2]);
    usp_registers_set(registers, arch->pc, values[count - 1]);
    return true;
}

static usp_bytes read_register_set(uint32_t tid, uintptr_t type, void *block) {
    struct iovec space = {block, USP_REGISTER_BLOCK_SIZE};
    bool is_read = ptrace(PTRACE_GETREGSET, (pid_t)tid, (void *)type, &space) == 0;
    return (usp_bytes){block, is_read ? space.iov_len : 0};
}

static const usp_arch *arch_of_set(usp_bytes set) {
    for (usp_cpu cpu = USP_CPU_X86_64; cpu < USP_COUNT_OF(conventions); cpu++)
        if (set.size == conventions[cpu].block_size)
            return usp_arch_of(cpu);
    return NULL;
}

bool usp_read_register_block(uint32_t tid, usp_register_block *block) {
    usp_bytes set = read_register_set(tid, USP_NT_PRSTATUS, block->bytes);
    block->size = set.size;
    block->arch = arch_of_set(set);
    return block->arch != NULL;
}

bool usp_write_register_block(uint32_t tid, usp_register_block *block) {
    struct iovec space = {block->bytes, block->size};
    return ptrace(PTRACE_SETREGSET, (pid_t)tid, (void *)(uintptr_t)USP_NT_PRSTATUS, &space) == 0;
}

bool usp_read_stopped_registers(uint32_t tid, usp_registers *registers, uint32_t *flags) {
    usp_register_block block;
    return usp_read_register_block(tid, &block) &&
           usp_core_read_registers((usp_bytes){block.bytes, block.size}, block.arch, registers,
                                   flags);
}

bool usp_read_pointer_auth_mask(uint32_t tid, uint64_t *mask) {
    uint8_t block[USP_REGISTER_BLOCK_SIZE];
    return usp_core_read_pointer_auth_mask(read_register_set(tid, USP_NT_ARM_PAC_MASK, block),
                                           mask);
}
