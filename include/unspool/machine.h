/* The state of a target thread: its registers and its memory. The target is run-time data, so any
 * host can describe any target. */
#ifndef UNSPOOL_MACHINE_H
#define UNSPOOL_MACHINE_H

#include <unspool/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum usp_cpu {
    USP_CPU_UNKNOWN,
    USP_CPU_X86_64,
    USP_CPU_X86,
    USP_CPU_AARCH64,
    USP_CPU_ARM,
    USP_CPU_WASM32, /* has no registers; see guest.h */
} usp_cpu;

typedef enum usp_os {
    USP_OS_UNKNOWN,
    USP_OS_LINUX,
    USP_OS_ANDROID,
    USP_OS_MACOS,
    USP_OS_WINDOWS,
} usp_os;

/* Registers go by their DWARF numbers. */
enum {
    USP_X86_64_RAX,
    USP_X86_64_RDX,
    USP_X86_64_RCX,
    USP_X86_64_RBX,
    USP_X86_64_RSI,
    USP_X86_64_RDI,
    USP_X86_64_RBP,
    USP_X86_64_RSP,
    USP_X86_64_R8, /* r9 to r15 follow */
    USP_X86_64_RIP = 16,
};
enum {
    USP_X86_EAX,
    USP_X86_ECX,
    USP_X86_EDX,
    USP_X86_EBX,
    USP_X86_ESP,
    USP_X86_EBP,
    USP_X86_ESI,
    USP_X86_EDI,
    USP_X86_EIP,
};
enum {
    USP_AARCH64_X0, /* x1 to x28 follow */
    USP_AARCH64_FP = 29,
    USP_AARCH64_LR,
    USP_AARCH64_SP,
    USP_AARCH64_PC,
};
enum {
    USP_ARM_R0, /* r1 to r12 follow */
    USP_ARM_SP = 13,
    USP_ARM_LR,
    USP_ARM_PC, /* set bit 0 when the thread runs Thumb code */
};

#define USP_MAX_REGISTERS 40

/* Static text, such as "x86_64" and "rbp". A register that the CPU lacks has no name: NULL. */
USP_API const char *usp_cpu_name(usp_cpu cpu);
USP_API const char *usp_register_name(usp_cpu cpu, unsigned number);

/* A walk needs the pc and sp. Give all that are known: an absent register is never taken for 0. */
typedef struct usp_registers {
    usp_cpu cpu;
    uint32_t reserved; /* 0 */
    uint64_t valid;    /* bit N says that values[N] is known */
    uint64_t values[USP_MAX_REGISTERS];
} usp_registers;

static inline void usp_registers_set(usp_registers *registers, unsigned number, uint64_t value) {
    registers->values[number] = value;
    registers->valid |= (uint64_t)1 << number;
}

/* The target's memory. Either part may be absent. The window, usually the stack from sp upwards,
 * is read in place and is by far the faster; `read` serves the rest, and returns false unless it
 * filled the whole buffer. All is borrowed. */
typedef struct usp_memory {
    uint64_t window_address;
    const void *window;
    size_t window_size;
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
} usp_memory;

#ifdef __cplusplus
}
#endif

#endif
