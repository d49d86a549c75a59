#include "machine/instruction.h"

static const char *const register_names[] = {
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
    "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip",
};

/* sp points at a ucontext, whose registers follow its flags, link and stack. */
enum { CONTEXT = 40 };

static const usp_trampoline trampolines[] = {
    /* mov $15, %rax; syscall */
    {{0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}, 9, 0, CONTEXT},
    {{0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}, 9, 7, CONTEXT},
    /* mov $15, %eax; syscall */
    {{0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05}, 7, 0, CONTEXT},
    {{0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05}, 7, 5, CONTEXT},
    /* An optional endbr64; mov %rbx, %rsp; mov (%rsp), %rdi */
    {{0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24}, 7, 0, USP_NO_SIGNAL_CONTEXT},
    {{0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24},
     11,
     0,
     USP_NO_SIGNAL_CONTEXT},
    /* Boost: push %rbp; jmp *%rbx */
    {{0x55, 0xff, 0xe3}, 3, 3, USP_NO_SIGNAL_CONTEXT},
    /* Boost with a shadow stack: call 1f; jmp *%rbp; 1: jmp *%rbx */
    {{0xe8, 0x02, 0, 0, 0, 0xff, 0xe5, 0xff, 0xe3}, 9, 5, USP_NO_SIGNAL_CONTEXT},
};

static const uint8_t signal_context[] = {
    USP_X86_64_R8,     USP_X86_64_R8 + 1, USP_X86_64_R8 + 2, USP_X86_64_R8 + 3, USP_X86_64_R8 + 4,
    USP_X86_64_R8 + 5, USP_X86_64_R8 + 6, USP_X86_64_R8 + 7, USP_X86_64_RDI,    USP_X86_64_RSI,
    USP_X86_64_RBP,    USP_X86_64_RBX,    USP_X86_64_RDX,    USP_X86_64_RAX,    USP_X86_64_RCX,
    USP_X86_64_RSP,    USP_X86_64_RIP,
};

enum {
    PRESERVED = 1 << USP_X86_64_RBX | 1 << USP_X86_64_RBP | 0xf << 12 /* r12 to r15 */
};

const usp_arch usp_arch_x86_64 = {
    .cpu = USP_CPU_X86_64,
    .name = "x86_64",
    .word_size = 8,
    .register_count = USP_COUNT_OF(register_names),
    .register_names = register_names,
    .pc = USP_X86_64_RIP,
    .sp = USP_X86_64_RSP,
    .fp = USP_X86_64_RBP,
    .link = USP_NO_REGISTER,
    .hot = {USP_X86_64_RBP, USP_X86_64_RBX},
    .frame_record = USP_FRAME_RECORD_AT_TOP,
    .decode = usp_x86_64_decode,
    .test_entry = usp_x86_test_entry,
    .smallest_instruction = 1,
    .call_sizes = {5, 6, 2, 3, 7, 4},
    .convention = {.preserved = PRESERVED, .call_alignment = 16},
    .windows_convention = {.preserved = PRESERVED | 1 << USP_X86_64_RSI | 1 << USP_X86_64_RDI,
                           .call_alignment = 16},
    .probe_register = USP_X86_64_RAX,
    .system_call_register = USP_X86_64_RAX,
    .result_register = USP_X86_64_RAX,
    .exit_call = 60,
    .trampolines = trampolines,
    .trampoline_count = USP_COUNT_OF(trampolines),
    .signal_context = signal_context,
    .signal_context_count = USP_COUNT_OF(signal_context),
};
