/* Frames that compilers seldom make but assembly does, each with exact call frame information. */
#define FUNCTION(name) .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

#ifdef DEBUG_FRAME
    .cfi_sections .debug_frame
#endif
    .text

/* Remembered states nest, and hold the frame address too. */
FUNCTION(nested_states)
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbx, -16
    .cfi_remember_state
    test %edi, %edi
    jz 2f
    sub $32, %rsp
    .cfi_adjust_cfa_offset 32
    .cfi_remember_state
    cmp $1, %edi
    je 1f
    add $32, %rsp
    .cfi_def_cfa_offset 16
    jmp 2f
1:  .cfi_restore_state
    nop
    add $32, %rsp
2:  .cfi_restore_state
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
END(nested_states)

/* As cryptographic code does: the frame address is in rax, then in memory that r12 points into. */
FUNCTION(frame_by_expression)
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    push %r12
    .cfi_offset %r12, -16
    sub $200, %rsp
    and $-64, %rsp
    mov %rax, 24(%rsp)
    lea 8(%rsp), %r12
    /* The frame address is *(r12 + 2 * 8) + 8. */
    .cfi_escape 0x0f, 9, 0x7c, 0, 0x32, 0x38, 0x1e, 0x22, 0x06, 0x23, 8
    call *%rdi
    mov 16(%r12), %rsi
    .cfi_def_cfa %rsi, 8
    mov -8(%rsi), %r12
    .cfi_restore %r12
    mov %rsi, %rsp
    .cfi_def_cfa_register %rsp
    ret
END(frame_by_expression)

/* As vfork does. */
FUNCTION(return_address_in_register)
    pop %rdi
    .cfi_def_cfa_offset 0
    .cfi_register %rip, %rdi
    nop
    push %rdi
    .cfi_def_cfa_offset 8
    .cfi_offset %rip, -8
    ret
END(return_address_in_register)

/* An empty entry that starts where the next one does. */
    .cfi_startproc
    .cfi_endproc
FUNCTION(after_empty_entry)
    sub $24, %rsp
    .cfi_def_cfa_offset 32
    call *%rdi
    add $24, %rsp
    .cfi_def_cfa_offset 8
    ret
END(after_empty_entry)

    .section .note.GNU-stack, "", @progbits
