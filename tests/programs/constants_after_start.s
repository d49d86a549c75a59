@ An entry stub like the C library's, followed by a constant that reads as a return.
    .syntax unified
    .thumb
    .text

    .globl _start
    .type _start, %function
_start:
    mov.w lr, #0
    push {r0, r1}
    bl crash
    .word 0xbd10bd10 @ pop {r4, pc}

    .type crash, %function
crash:
    .fnstart
    movs r0, #0
    ldr r0, [r0]
    bx lr
    .fnend
