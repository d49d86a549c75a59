# Like macOS's _sigtramp, `start` keeps the interrupted registers in a context that rbx points to.
    .intel_syntax noprefix
    .text
    .globl _start
_start:
    .cfi_startproc
    .cfi_signal_frame
    push rbx
    lea rax, [rsp + 16]
    push rax
    push qword ptr [rsp + 16]
    mov rbx, rsp
    .cfi_escape 0x0f, 3, 0x73, 8, 0x06  # cfa = [rbx + 8]
    .cfi_escape 0x10, 16, 2, 0x73, 0    # rip is at rbx
    call _handler
    add rsp, 16
    pop rbx
    ret
    .cfi_endproc

    .globl _handler
_handler:
    push rbx
    xor ebx, ebx
    pop rbx
    ret
