#include "self/linux/switch_stack.h"

#if defined(__x86_64__)
#define BODY                                                                                       \
    "push %rbp; mov %rsp, %rbp; mov %rdx, %rsp; mov %rdi, %rax; mov %rsi, %rdi; call *%rax;"       \
    "leave; ret"
#elif defined(__i386__)
#define BODY                                                                                       \
    "push %ebp; mov %esp, %ebp; mov 16(%ebp), %esp; sub $12, %esp; push 12(%ebp);"                 \
    "call *8(%ebp); leave; ret"
#elif defined(__aarch64__)
#define BODY                                                                                       \
    "stp x29, x30, [sp, -16]!; mov x29, sp; mov sp, x2; mov x2, x0; mov x0, x1; blr x2;"           \
    "mov sp, x29; ldp x29, x30, [sp], 16; ret"
#elif defined(__arm__)
#define BODY                                                                                       \
    "push {r4, lr}; mov r4, sp; mov sp, r2; mov r2, r0; mov r0, r1; blx r2; mov sp, r4;"           \
    "pop {r4, pc}"
#endif

__asm__(".pushsection .text.usp_call_on_stack, \"ax\", %progbits\n"
        ".balign 4\n"
        ".globl usp_call_on_stack\n"
        ".hidden usp_call_on_stack\n"
        ".type usp_call_on_stack, %function\n"
        "usp_call_on_stack:\n" BODY "\n"
        ".size usp_call_on_stack, . - usp_call_on_stack\n"
        ".popsection");
