// Tail calls through arrays of functions, with no unwind data or symbols. Each comes after a
// function with a switch and a large frame, whose cases they must not be taken for.
    .intel_syntax noprefix
    .text
    .globl start
    .hidden start
start:
    push rbx
    lea rax, [rip + leaf]
    mov [rip + functions + 8], rax
    call switches
    call dispatches_by_register
    call dispatches_by_address
    pop rbx
    ret

leaf:
    ret

    .p2align 4
switches:
    push rbp
    sub rsp, 64
    xor eax, eax
    lea rcx, [rip + 2f]
    movsxd rax, dword ptr [rcx + rax * 4]
    add rax, rcx
    jmp rax
1:  add rsp, 64
    pop rbp
    ret

// As a library does that picks its routines for the CPU on first use.
dispatches_by_register:
    mov eax, 1
    push rdi
    push rsi
    push rax
    call leaf
    pop rax
    pop rsi
    pop rdi
    lea r10, [rip + functions]
    jmp [r10 + rax * 8]

dispatches_by_address:
    mov eax, 1
    push rbx
    call leaf
    pop rbx
    mov ecx, eax
    jmp [functions + rcx * 8]

    .section .rodata
2:  .long 1b - 2b

    .bss
functions:
    .zero 16
    .section .note.GNU-stack, "", @progbits
