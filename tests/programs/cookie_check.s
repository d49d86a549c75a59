// Windows ARM64: a routine frees part of the frame of a caller that has no frame pointer.
    .text
    .globl start
    .seh_proc start
start:
    str x30, [sp, #-16]!
    .seh_save_reg_x x30, 16
    sub sp, sp, #16
    .seh_stackalloc 16
    .seh_endprologue
    nop
    .seh_startepilogue
    bl pop_cookie
    .seh_stackalloc 16
    ldr x30, [sp], #16
    .seh_save_reg_x x30, 16
    .seh_endepilogue
    ret
    .seh_endproc

    .seh_proc pop_cookie
pop_cookie:
    .seh_endprologue
    nop
    .seh_startepilogue
    add sp, sp, #16
    .seh_stackalloc 16
    .seh_clear_unwound_to_call
    .seh_endepilogue
    ret
    .seh_endproc
