#include "machine/instruction.h"

static const char *const register_names[] = {
    "r0", "r1", "r2",  "r3",  "r4",  "r5", "r6", "r7",
    "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc",
};

enum {
    OLD_CONTEXT = 20 + 12,          /* past the head of a ucontext and three words on the fault */
    RT_CONTEXT = 128 + OLD_CONTEXT, /* a siginfo comes first */
};

/* mov r7, #119 or #173; svc. The kernel's own page also puts the number into the svc. */
static const usp_trampoline trampolines[] = {
    {{0x77, 0x70, 0xa0, 0xe3, 0x00, 0, 0x00, 0xef}, 8, 0, OLD_CONTEXT},
    {{0x77, 0x70, 0xa0, 0xe3, 0x00, 0, 0x00, 0xef}, 8, 4, OLD_CONTEXT},
    {{0x77, 0x70, 0xa0, 0xe3, 0x77, 0, 0x90, 0xef}, 8, 0, OLD_CONTEXT},
    {{0x77, 0x70, 0xa0, 0xe3, 0x77, 0, 0x90, 0xef}, 8, 4, OLD_CONTEXT},
    {{0xad, 0x70, 0xa0, 0xe3, 0x00, 0, 0x00, 0xef}, 8, 0, RT_CONTEXT},
    {{0xad, 0x70, 0xa0, 0xe3, 0x00, 0, 0x00, 0xef}, 8, 4, RT_CONTEXT},
    {{0xad, 0x70, 0xa0, 0xe3, 0xad, 0, 0x90, 0xef}, 8, 0, RT_CONTEXT},
    {{0xad, 0x70, 0xa0, 0xe3, 0xad, 0, 0x90, 0xef}, 8, 4, RT_CONTEXT},
    /* Thumb, with a narrow and with a wide mov. */
    {{0x77, 0x27, 0x00, 0xdf}, 4, 0, OLD_CONTEXT},
    {{0x77, 0x27, 0x00, 0xdf}, 4, 2, OLD_CONTEXT},
    {{0xad, 0x27, 0x00, 0xdf}, 4, 0, RT_CONTEXT},
    {{0xad, 0x27, 0x00, 0xdf}, 4, 2, RT_CONTEXT},
    {{0x4f, 0xf0, 0x77, 0x07, 0x00, 0xdf}, 6, 0, OLD_CONTEXT},
    {{0x4f, 0xf0, 0x77, 0x07, 0x00, 0xdf}, 6, 4, OLD_CONTEXT},
    {{0x4f, 0xf0, 0xad, 0x07, 0x00, 0xdf}, 6, 0, RT_CONTEXT},
    {{0x4f, 0xf0, 0xad, 0x07, 0x00, 0xdf}, 6, 4, RT_CONTEXT},
    /* movs r0, r4; bne setcontext */
    {{0x04, 0x00, 0xb0, 0xe1, 0xe1, 0xff, 0xff, 0x1a}, 8, 0, USP_NO_SIGNAL_CONTEXT},
    /* Boost: bx lr; mov r0, #0 */
    {{0x1e, 0xff, 0x2f, 0xe1, 0, 0, 0xa0, 0xe3}, 8, 4, USP_NO_SIGNAL_CONTEXT},
};

static const uint8_t signal_context[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

enum {
    PRESERVED = 0xff << 4 /* r4 to r11 */
};

const usp_arch usp_arch_arm = {
    .cpu = USP_CPU_ARM,
    .name = "arm",
    .word_size = 4,
    .register_count = USP_COUNT_OF(register_names),
    .register_names = register_names,
    .pc = USP_ARM_PC,
    .sp = USP_ARM_SP,
    .fp = USP_ARM_R0 + 11,
    .link = USP_ARM_LR,
    .hot = {USP_ARM_R0 + 7, USP_ARM_R0 + 11},
    .thumb_bit = 1,
    .frame_record = USP_FRAME_RECORD_NONE,
    .decode = usp_arm_decode,
    .test_entry = usp_arm_test_entry,
    .smallest_instruction = 2,
    .call_sizes = {4, 2},
    .convention = {.preserved = PRESERVED},
    .windows_convention = {.preserved = PRESERVED},
    .probe_register = USP_NO_REGISTER,
    .system_call_register = USP_ARM_R0 + 7,
    .result_register = USP_ARM_R0,
    .exit_call = 1,
    .trampolines = trampolines,
    .trampoline_count = USP_COUNT_OF(trampolines),
    .signal_context = signal_context,
    .signal_context_count = USP_COUNT_OF(signal_context),
};
