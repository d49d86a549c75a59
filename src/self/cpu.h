/* The few things that depend on the CPU that this code itself runs on. */
#ifndef USP_SELF_CPU_H
#define USP_SELF_CPU_H

#include "machine/arch.h"

/* USP_STORE_REGISTERS stores the pc, sp and the registers that calls preserve, each at
 * 8 * its number from operand 0, with operand 1 as scratch. On 32-bit CPUs it leaves the upper
 * halves alone. The pc is not that of its first instruction, so it serves as a return address. */

#if defined(__x86_64__)
#define USP_OWN_ARCH usp_arch_x86_64
#define USP_STORED_REGISTERS 0x1f0f8
#define USP_STORE_REGISTERS                                                                        \
    "mov %%rbx, 24(%0); mov %%rsi, 32(%0); mov %%rdi, 40(%0); mov %%rbp, 48(%0);"                  \
    "mov %%rsp, 56(%0); mov %%r12, 96(%0); mov %%r13, 104(%0); mov %%r14, 112(%0);"                \
    "mov %%r15, 120(%0); lea 0(%%rip), %1; mov %1, 128(%0)"
#elif defined(__i386__)
#define USP_OWN_ARCH usp_arch_x86
#define USP_STORED_REGISTERS 0x1f8
#define USP_STORE_REGISTERS                                                                        \
    "mov %%ebx, 24(%0); mov %%esp, 32(%0); mov %%ebp, 40(%0); mov %%esi, 48(%0);"                  \
    "mov %%edi, 56(%0); call 1f; 1: pop %1; mov %1, 64(%0)"
#elif defined(__aarch64__)
#define USP_OWN_ARCH usp_arch_aarch64
#define USP_STORED_REGISTERS 0x1bff80000
#define USP_STORE_REGISTERS                                                                        \
    "stp x19, x20, [%0, 152]\n stp x21, x22, [%0, 168]\n stp x23, x24, [%0, 184]\n"                \
    "stp x25, x26, [%0, 200]\n stp x27, x28, [%0, 216]\n str x29, [%0, 232]\n"                     \
    "mov %1, sp\n str %1, [%0, 248]\n adr %1, .\n str %1, [%0, 256]"
#elif defined(__arm__)
#define USP_OWN_ARCH usp_arch_arm
#define USP_STORED_REGISTERS 0xaff0
#ifdef __thumb__
#define USP_SET_THUMB_BIT "orr %1, %1, #1\n"
#else
#define USP_SET_THUMB_BIT ""
#endif
#define USP_STORE_REGISTERS                                                                        \
    "str r4, [%0, #32]\n str r5, [%0, #40]\n str r6, [%0, #48]\n str r7, [%0, #56]\n"              \
    "str r8, [%0, #64]\n str r9, [%0, #72]\n str r10, [%0, #80]\n str r11, [%0, #88]\n"            \
    "mov %1, sp\n str %1, [%0, #104]\n mov %1, pc\n" USP_SET_THUMB_BIT "str %1, [%0, #120]"
#else
#error "unspool runs on x86_64, x86, aarch64 and arm"
#endif

/* Whether a return address lies just below the CFA. */
#if defined(__x86_64__) || defined(__i386__)
#define USP_CALLS_PUSH true
#else
#define USP_CALLS_PUSH false
#endif

/* The registers of the function that this is inlined into, which is thereby the first frame. */
static USP_ALWAYS_INLINE void usp_own_registers(usp_registers *registers) {
    uintptr_t scratch = 0;
    uint64_t *values = registers->values;
    if (sizeof(void *) < sizeof *values)
        memset(values, 0, sizeof registers->values);
    __asm__ volatile(USP_STORE_REGISTERS : "+r"(values), "=&r"(scratch) : : "memory");
    registers->cpu = USP_OWN_ARCH.cpu;
    registers->reserved = 0;
    registers->valid = USP_STORED_REGISTERS;
}

/* The bits of a return address that are no signature. */
static inline uintptr_t usp_own_pc_mask(void) {
#if defined(__aarch64__)
    /* XPACLRI, which does nothing where there is no pointer authentication. */
    register uintptr_t link __asm__("x30") = UINTPTR_MAX >> 9;
    __asm__("hint #7" : "+r"(link));
    return link;
#else
    return UINTPTR_MAX;
#endif
}

#endif
