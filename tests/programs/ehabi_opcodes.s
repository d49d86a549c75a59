@ EHABI entries of every form, beside code that really does what they say.
@ Each function overwrites the registers that it saves.
    .syntax unified
    .fpu neon
    .text

    .macro function name
    .p2align 2
    .type \name, %function
\name:
    .fnstart
    .endm

    .macro end name
    .fnend
    .size \name, . - \name
    .endm

    .thumb
function leaf
    adds r0, #1
    bx lr
end leaf

    .globl start
function start
    .save {r4, lr}
    push {r4, lr}
    bl long_entry
    bl with_personality
    bl pops_pc
    bl realigns
    blx saves_sp
    bl ends_in_a_call
end start

function long_entry
    .save {r0-r3}
    push {r0-r3}
    .save {r4, r6, r8, r11, lr}
    push {r4, r6, r8, r11, lr}
    .vsave {d8-d10}
    vpush {d8-d10}
    .vsave {d16-d17}
    vpush {d16-d17}
    .pad #0x504
    subw sp, sp, #0x504
    movs r4, #0
    movs r6, #0
    mov r8, r4
    mov r11, r4
    bl leaf
    addw sp, sp, #0x504
    vpop {d16-d17}
    vpop {d8-d10}
    pop {r4, r6, r8, r11, lr}
    add sp, #16
    bx lr
end long_entry

@ It has no entry, and so matches the one before it.
    .type without_entry, %function
without_entry:
    push {r3, lr}
    bl leaf
    pop {r3, pc}
    .size without_entry, . - without_entry

function with_personality
    .personality personality
    .save {r4-r7, lr}
    push {r4-r7, lr}
    .setfp r7, sp, #12
    add r7, sp, #12
    sub sp, #20
    movs r4, #0
    bl without_entry
    sub r4, r7, #12
    mov sp, r4
    pop {r4-r7, pc}
    .handlerdata
    .long 0xffffffff
    .text
end with_personality

function pops_pc
    .save {r4, pc}
    push {r4, lr}
    movs r4, #0
    bl leaf
    pop {r4, pc}
end pops_pc

function realigns
    .movsp r0
    mov r0, sp
    bic r1, r0, #31
    mov sp, r1
    .save {r0, lr}
    push {r0, lr}
    bl leaf
    pop {r0, lr}
    mov sp, r0
    bx lr
end realigns

function ends_in_a_call
    .save {r4, r5, r6, lr}
    push {r4, r5, r6, lr}
    bl never_returns
end ends_in_a_call

@ Ends the program.
function never_returns
    movs r3, #0
    bx r3
end never_returns

    .arm
function saves_sp
    mov ip, sp
    .save {fp, sp, lr}
    push {fp, ip, lr}
    mov fp, #0
    blx leaf
    ldm sp, {fp, sp, pc}
end saves_sp

@ The rest is never run.

function cannot_unwind
    .cantunwind
    udf #0
end cannot_unwind

function refuses
    .unwind_raw 0, 0x80, 0x00
    udf #0
end refuses

function spare_opcode
    .unwind_raw 0, 0xb1, 0x10
    udf #0
end spare_opcode

function signal_return
    .save {r0-r15}
    .pad #32
    udf #0
end signal_return

personality:
__aeabi_unwind_cpp_pr0:
__aeabi_unwind_cpp_pr1:
    .globl __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1
    udf #0
