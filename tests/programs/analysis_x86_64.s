# Code whose CFI is partial or absent.
    .intel_syntax noprefix
    .macro function name
    .p2align 4
    .type \name, @function
\name:
    .endm

    .text
    .globl start
    .hidden start
function start
    push rbx
    call without_epilogues
    call keeps_its_size
    pop rbx
    ret

function leaf
    ret

# As older compilers describe a function: all at the end of the prologue, and nothing after.
function without_epilogues
    .cfi_startproc
    push rbp
    push rbx
    sub rsp, 24
    .cfi_def_cfa_offset 48
    .cfi_offset rbx, -24
    .cfi_offset rbp, -16
    mov ebx, 1
    call leaf
    add rsp, 24
    pop rbx
    pop rbp
    lea rax, [rip + leaf]
    jmp rax
    .cfi_endproc

# As the assembly in NaCl and its descendants does.
function keeps_its_size
    mov r11, rsp
    and r11, 31
    add r11, 64
    sub rsp, r11
    mov [rsp], r11
    mov [rsp + 8], rbx
    xor r11d, r11d
    xor ebx, ebx
    call leaf
    mov r11, [rsp]
    mov rbx, [rsp + 8]
    add rsp, r11
    ret
