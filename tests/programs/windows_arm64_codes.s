// Windows ARM64 unwind data that clang does not emit, beside code that really does what it says.
// Each function overwrites the registers that it saves.

    .macro function name
    .text
    .globl \name
\name:
    .endm

    // Each of these two ends a function.
    .macro packed name, frame, cr=0, regi=0, regf=0, h=0, flag=1
.L\name\()_end:
    .section .pdata, "dr"
    .rva \name
    .long \flag | (.L\name\()_end - \name) | \regf << 13 | \regi << 16 | \h << 20 | \cr << 21 | (\frame / 16) << 23
    .endm

    .macro full name, code_words, epilogues=0, e=0
.L\name\()_end:
    .section .pdata, "dr"
    .rva \name, .L\name\()_info
    .section .xdata, "dr"
    .p2align 2
.L\name\()_info:
    .long ((.L\name\()_end - \name) / 4) | \e << 21 | \epilogues << 22 | \code_words << 27
    .endm

    .macro epilogue instruction, code_index
    .long \instruction | \code_index << 22
    .endm

    .macro overwrite registers:vararg
    .irp register, \registers
    mov \register, #0
    .endr
    .endm

    .macro home_arguments at
    stp x0, x1, [sp, #\at]
    stp x2, x3, [sp, #\at + 16]
    stp x4, x5, [sp, #\at + 32]
    stp x6, x7, [sp, #\at + 48]
    .endm

    .set ALLOC_L, 0xe0
    .set SET_FP, 0xe1
    .set ADD_FP, 0xe2
    .set NOP, 0xe3
    .set END, 0xe4
    .set END_C, 0xe5
    .set SAVE_NEXT, 0xe6
    .set SAVE_ANY_REG, 0xe7
    .set PAC_SIGN_LR, 0xfc

function leaf
    add x0, x0, #1
    ret

// Its last instruction is a call, whose return address lies in the next function.
function start
    pacibsp
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    bl lr_paired_with_x19
    bl lr_paired_and_floats
    bl lr_alone
    bl floats_first
    bl homes_arguments
    bl homes_among_locals
    bl has_spare_codes
    bl chained_and_large
    bl uses_save_next
    bl saves_any_register
    mov x0, #0
    bl two_epilogues
    mov x0, #1
    bl two_epilogues
    bl split
    bl uses_cookie
    bl never_returns
full start, 1
    .byte SET_FP, 0x81, PAC_SIGN_LR, END

function lr_paired_with_x19
    sub sp, sp, #16
    stp x19, x30, [sp]
    sub sp, sp, #32
    overwrite x19
    bl leaf
    add sp, sp, #32
    ldp x19, x30, [sp]
    add sp, sp, #16
    ret
packed lr_paired_with_x19, 48, cr=1, regi=1

function lr_paired_and_floats
    stp x19, x20, [sp, #-64]!
    stp x21, x30, [sp, #16]
    stp d8, d9, [sp, #32]
    str d10, [sp, #48]
    overwrite x19, x20, x21
    bl leaf
    ldr d10, [sp, #48]
    ldp d8, d9, [sp, #32]
    ldp x21, x30, [sp, #16]
    ldp x19, x20, [sp], #64
    ret
packed lr_paired_and_floats, 64, cr=1, regi=3, regf=2

function lr_alone
    str x30, [sp, #-16]!
    bl leaf
    ldr x30, [sp], #16
    b leaf
packed lr_alone, 16, cr=1

function floats_first
    stp d8, d9, [sp, #-16]!
    sub sp, sp, #16
    nop
    add sp, sp, #16
    ldp d8, d9, [sp], #16
    ret
packed floats_first, 32, regf=1

function homes_arguments
    stp x19, x20, [sp, #-96]!
    str x30, [sp, #16]
    home_arguments 24
    sub sp, sp, #16
    overwrite x19, x20
    bl leaf
    add sp, sp, #16
    ldr x30, [sp, #16]
    ldp x19, x20, [sp], #96
    ret
packed homes_arguments, 112, cr=1, regi=2, h=1

function homes_among_locals
    stp x29, x30, [sp, #-96]!
    mov x29, sp
    home_arguments 32
    bl leaf
    ldp x29, x30, [sp], #96
    ret
packed homes_among_locals, 96, cr=3, h=1

// The operands of the spare codes would free stack if they were read as codes.
function has_spare_codes
    nop
    str x30, [sp, #-16]!
    nop
    nop
    bl leaf
    ldr x30, [sp], #16
    nop
    ret
full has_spare_codes, 3, epilogues=7, e=1
    .byte 0xf8, 1, 0xfb, 1, 1, 1, 1, 0xd5, 0x61, 0xff, END, NOP

function chained_and_large
    pacibsp
    str x19, [sp, #-16]!
    sub sp, sp, #4080
    sub sp, sp, #32
    stp x29, x30, [sp]
    mov x29, sp
    overwrite x19
    bl leaf
    ldp x29, x30, [sp]
    add sp, sp, #32
    add sp, sp, #4080
    ldr x19, [sp], #16
    autibsp
    ret
packed chained_and_large, 4128, cr=2, regi=1

// Its one epilogue shares the prologue's codes.
function uses_save_next
    stp x25, x26, [sp, #-48]!
    stp x27, x28, [sp, #16]
    stp x29, x30, [sp, #32]
    stp x19, x20, [sp, #-48]!
    stp x21, x22, [sp, #16]
    stp d8, d9, [sp, #32]
    add x29, sp, #32
    sub sp, sp, #64
    overwrite x19, x20, x21, x22, x25, x26, x27, x28
    bl leaf
    sub sp, x29, #32
    ldp d8, d9, [sp, #32]
    ldp x21, x22, [sp, #16]
    ldp x19, x20, [sp], #48
    ldp x29, x30, [sp, #32]
    ldp x27, x28, [sp, #16]
    ldp x25, x26, [sp], #48
    ret
full uses_save_next, 3, e=1
    .byte ADD_FP, 4, 0xd8, 4, SAVE_NEXT, 0x26, SAVE_NEXT, SAVE_NEXT, 0xcd, 0x85, END, NOP

function saves_any_register
    stp q6, q7, [sp, #-32]!
    str x30, [sp, #-48]!
    stp x20, x21, [sp, #16]
    str x19, [sp, #8]
    overwrite x19, x20, x21
    bl leaf
    ldr x19, [sp, #8]
    ldp x20, x21, [sp, #16]
    ldr x30, [sp], #48
    ldp q6, q7, [sp], #32
    ret
full saves_any_register, 4, e=1
    .byte SAVE_ANY_REG, 19, 1, SAVE_ANY_REG, 0x40 | 20, 1, SAVE_ANY_REG, 0x20 | 30, 2
    .byte SAVE_ANY_REG, 0x60 | 6, 0x81, END, NOP, NOP, NOP

// Its counts are in an extension word.
function two_epilogues
    str x30, [sp, #-16]!
    mov x15, #2
    sub sp, sp, x15, lsl #4
    cbz x0, 1f
    add sp, sp, #32
    ldr x30, [sp], #16
    ret
1:  bl leaf
    add sp, sp, #32
    ldr x30, [sp], #16
    ret
full two_epilogues, 0
    .long 2 | 3 << 16
    epilogue 4, 8
    epilogue 8, 8
    .byte ALLOC_L, 0, 0, 2, NOP, 0xd5, 0x61, END
    .byte 2, 0xd5, 0x61, END

// Four fragments: the prologue, one that saves more, one of body only, and the epilogue.
function split
    stp x19, x20, [sp, #-16]!
    stp x29, x30, [sp, #-32]!
    mov x29, sp
    overwrite x19, x20
full split, 1
    .byte SET_FP, 0x83, 0x22, END

function split_saving_more
    str x21, [sp, #16]
    overwrite x21
    bl leaf
    ldr x21, [sp, #16]
full split_saving_more, 2, epilogues=1
    epilogue 3, 0
    .byte 0xd0, 0x82, END_C, SET_FP, 0x83, 0x22, END, NOP

function split_body
    nop
    bl leaf
    nop
packed split_body, 48, cr=3, regi=2, flag=2

function split_epilogue
    nop
    ldp x29, x30, [sp], #32
    ldp x19, x20, [sp], #16
    ret
full split_epilogue, 2, epilogues=2, e=1
    .byte END_C, SET_FP, 0x83, 0x22, END, NOP, NOP, NOP

// As MSVC's stack cookie does it: two routines that move their caller's sp.
function push_cookie
    sub sp, sp, #16
    nop
    ret
full push_cookie, 1
    .byte 1, END, NOP, NOP

function pop_cookie
    nop
    add sp, sp, #16
    ret
full pop_cookie, 1, epilogues=1
    epilogue 1, 1
    .byte END, 1, 0xec, END

function uses_cookie
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    bl push_cookie
    bl leaf
    bl pop_cookie
    ldp x29, x30, [sp], #16
    ret
full uses_cookie, 2, epilogues=4, e=1
    .byte 1, SET_FP, 0x81, END, 1, 0x81, END, NOP

// Ends the program.
function never_returns
    mov x16, #0
    br x16

// The rest is never run.

function machine_frame
    brk #1
full machine_frame, 1
    .byte 0xe9, END, NOP, NOP

function context_frame
    brk #1
full context_frame, 1
    .byte 0xea, END, NOP, NOP

function trap_frame
    brk #1
full trap_frame, 1
    .byte 0xe8, END, NOP, NOP

function scalable_frame
    brk #1
full scalable_frame, 1
    .byte END_C, 0xdf, 2, END

function scalable_below_fp
    brk #1
full scalable_below_fp, 2
    .byte END_C, 0xdf, 2, SET_FP, 0x81, END, NOP, NOP

function reserved_save
    brk #1
full reserved_save, 2
    .byte END_C, SAVE_ANY_REG, 0x93, 0, END, NOP, NOP, NOP

function unknown_code
    brk #1
full unknown_code, 1
    .byte 0xf5, END, NOP, NOP
