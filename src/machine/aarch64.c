#include "machine/instruction.h"

static const char *const register_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "fp",  "lr",  "sp",  "pc",
};

/* The saved registers follow a siginfo, the head of a ucontext and the fault address. */
enum { CONTEXT = 128 + 176 + 8 };

static const usp_trampoline trampolines[] = {
    /* mov x8, #139; svc #0 */
    {{0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4}, 8, 0, CONTEXT},
    {{0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4}, 8, 4, CONTEXT},
    /* nop or bti c; mov x0, x19 */
    {{0x1f, 0x20, 0x03, 0xd5, 0xe0, 0x03, 0x13, 0xaa}, 8, 0, USP_NO_SIGNAL_CONTEXT},
    {{0x5f, 0x24, 0x03, 0xd5, 0xe0, 0x03, 0x13, 0xaa}, 8, 0, USP_NO_SIGNAL_CONTEXT},
    /* Boost: ret; mov x0, #0 */
    {{0xc0, 0x03, 0x5f, 0xd6, 0, 0, 0x80, 0xd2}, 8, 4, USP_NO_SIGNAL_CONTEXT},
};

static const uint8_t signal_context[] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
};

enum {
    PRESERVED = 0x7ff << 19 /* x19 to x29 */
};

const usp_arch usp_arch_aarch64 = {
    .cpu = USP_CPU_AARCH64,
    .name = "aarch64",
    .word_size = 8,
    .register_count = USP_COUNT_OF(register_names),
    .register_names = register_names,
    .pc = USP_AARCH64_PC,
    .sp = USP_AARCH64_SP,
    .fp = USP_AARCH64_FP,
    .link = USP_AARCH64_LR,
    .hot = {USP_AARCH64_FP, USP_NO_REGISTER},
    .has_pointer_auth = true,
    .has_loose_cfi = true,
    .frame_record = USP_FRAME_RECORD_ANYWHERE,
    .decode = usp_aarch64_decode,
    .test_entry = usp_aarch64_test_entry,
    .smallest_instruction = 4,
    .call_sizes = {4},
    .convention = {.preserved = PRESERVED, .call_alignment = 16},
    .windows_convention = {.preserved = PRESERVED, .call_alignment = 16},
    .probe_register = USP_AARCH64_X0 + 15,
    .system_call_register = USP_AARCH64_X0 + 8,
    .result_register = USP_AARCH64_X0,
    .exit_call = 93,
    .trampolines = trampolines,
    .trampoline_count = USP_COUNT_OF(trampolines),
    .signal_context = signal_context,
    .signal_context_count = USP_COUNT_OF(signal_context),
};
