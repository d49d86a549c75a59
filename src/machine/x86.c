#include "machine/instruction.h"

static const char *const register_names[] = {
    "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip",
};

enum {
    SEGMENT_REGISTERS = 16, /* these start the sigcontext */
    OLD_CONTEXT = SEGMENT_REGISTERS,
    /* The sigcontext follows the handler's three arguments, a siginfo and the head of a
     * ucontext. */
    RT_CONTEXT = 12 + 128 + 20 + SEGMENT_REGISTERS,
};

static const usp_trampoline trampolines[] = {
    /* pop %eax; mov $119, %eax; int $0x80 */
    {{0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80}, 8, 0, 4 + OLD_CONTEXT},
    {{0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80}, 8, 1, OLD_CONTEXT},
    {{0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80}, 8, 6, OLD_CONTEXT},
    /* mov $173, %eax; int $0x80 */
    {{0xb8, 0xad, 0, 0, 0, 0xcd, 0x80}, 7, 0, RT_CONTEXT},
    {{0xb8, 0xad, 0, 0, 0, 0xcd, 0x80}, 7, 5, RT_CONTEXT},
    /* lea (%esp,%ebx,4), %esp */
    {{0x8d, 0x24, 0x9c}, 3, 0, USP_NO_SIGNAL_CONTEXT},
    /* Boost: push %ebp; jmp *%ebx */
    {{0x55, 0xff, 0xe3}, 3, 3, USP_NO_SIGNAL_CONTEXT},
};

static const uint8_t signal_context[] = {
    USP_X86_EDI, USP_X86_ESI, USP_X86_EBP,     USP_X86_ESP,     USP_X86_EBX, USP_X86_EDX,
    USP_X86_ECX, USP_X86_EAX, USP_NO_REGISTER, USP_NO_REGISTER, USP_X86_EIP,
};

enum { PRESERVED = 1 << USP_X86_EBX | 1 << USP_X86_EBP | 1 << USP_X86_ESI | 1 << USP_X86_EDI };

const usp_arch usp_arch_x86 = {
    .cpu = USP_CPU_X86,
    .name = "x86",
    .word_size = 4,
    .register_count = USP_COUNT_OF(register_names),
    .register_names = register_names,
    .pc = USP_X86_EIP,
    .sp = USP_X86_ESP,
    .fp = USP_X86_EBP,
    .link = USP_NO_REGISTER,
    .hot = {USP_X86_EBP, USP_X86_EBX},
    .has_loose_cfi = true,
    .frame_record = USP_FRAME_RECORD_AT_TOP,
    .decode = usp_x86_decode,
    .test_entry = usp_x86_test_entry,
    .smallest_instruction = 1,
    .call_opcode = 0xe8,
    .call_sizes = {5, 6, 2, 3, 7, 4},
    .convention = {.preserved = PRESERVED, .pushes_arguments = true},
    .windows_convention = {.preserved = PRESERVED, .pushes_arguments = true, .callees_pop = true},
    .probe_register = USP_X86_EAX,
    .system_call_register = USP_X86_EAX,
    .result_register = USP_X86_EAX,
    .exit_call = 1,
    .trampolines = trampolines,
    .trampoline_count = USP_COUNT_OF(trampolines),
    .signal_context = signal_context,
    .signal_context_count = USP_COUNT_OF(signal_context),
};
