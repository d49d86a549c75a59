// Code whose CFI is partial, misplaced or absent.
    .macro function name
    .type \name, %function
\name:
    .endm

    .text
    .globl start
    .hidden start
function start
    stp x29, x30, [sp, #-16]!
    bl saves_late
    bl without_epilogues
    bl outlined
    ldp x29, x30, [sp], #16
    ret

function leaf
    ret

// LLVM merges a save into a later store, and a pop into an earlier load, and leaves the CFI.
function saves_late
    .cfi_startproc
    sub sp, sp, #32
    .cfi_def_cfa_offset 32
    .cfi_offset x30, -16
    mov x9, #1
    stp x30, x9, [sp, #16]
    bl leaf
    ldr x30, [sp, #16]
    ldp x9, x10, [sp], #32
    add x0, x9, x10
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    ret
    .cfi_endproc

function without_epilogues
    .cfi_startproc
    paciasp
    sub sp, sp, #48
    stp x29, x30, [sp, #32]
    add x29, sp, #32
    .cfi_def_cfa x29, 16
    .cfi_offset x30, -8
    .cfi_offset x29, -16
    bl leaf
    ldp x29, x30, [sp, #32]
    add sp, sp, #48
    autiasp
    b leaf
    .cfi_endproc

function outlined_prologue
    stp x20, x19, [sp, #-16]!
    add x29, sp, #16
    ret

function outlined_epilogue
    ldp x20, x19, [sp], #16
    ldp x29, x30, [sp], #16
    ret

function outlined
    stp x29, x30, [sp, #-16]!
    bl outlined_prologue
    bl leaf
    b outlined_epilogue
