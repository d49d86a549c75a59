# Windows x64 unwind data that clang does not emit, beside code that really does what it says.
# Each function overwrites the registers that it saves.
    .intel_syntax noprefix

    .set PUSH_NONVOL, 0
    .set ALLOC_LARGE, 1
    .set ALLOC_SMALL, 2
    .set SET_FPREG, 3
    .set SAVE_NONVOL, 4
    .set SAVE_NONVOL_FAR, 5
    .set EPILOG, 6
    .set SAVE_XMM128, 8
    .set PUSH_MACHFRAME, 10
    .set CHAINED, 4
    .set N_RBX, 3
    .set N_RBP, 5
    .set N_RSI, 6
    .set N_RDI, 7

    .macro row name, info
    .rva \name, .L\name\()_end, \info
    .endm

    # Ends a function and starts its unwind data.
    .macro unwind name, prologue, slots, version=1, flags=0, frame=0, section=.xdata
.L\name\()_end:
    .section .pdata, "dr"
    row \name, .L\name\()_info
    .section \section
    .p2align 2
.L\name\()_info:
    .byte \version | \flags << 3, \prologue, \slots, \frame
    .endm

    .macro code done_at, operation, operand=0
    .byte \done_at, \operation | \operand << 4
    .endm

    .macro function name
    .text
    .p2align 4
    .globl \name
\name:
    .endm

    .section .xdata, "dr"
    .section .rdata, "dr"
    .section .pdata, "dr"
    .long 0, 0, 0

function leaf
    lea eax, [rcx + 1]
    ret

function start
    sub rsp, 40
    call frame_register_in_the_middle
    call saves_above_the_frame
    call large_allocations
    call split
    call version_2
    xor ecx, ecx
    call returns_within_its_prologue
    inc ecx
    call returns_within_its_prologue
    add rsp, 40
    ret
unwind start, 4, 1
    code 4, ALLOC_SMALL, 4

function frame_register_in_the_middle
    push rbp
    push rbx
    sub rsp, 72
    lea rbp, [rsp + 32]
    mov [rbp + 16], rsi
    sub rsp, 48
    xor ebx, ebx
    xor esi, esi
    call leaf
    mov rsi, [rbp + 16]
    lea rsp, [rbp + 40]
    pop rbx
    pop rbp
    ret
unwind frame_register_in_the_middle, 15, 6, frame=0x25, section=.rdata
    code 15, SAVE_NONVOL, N_RSI
    .short 6
    code 11, SET_FPREG
    code 6, ALLOC_SMALL, 8
    code 2, PUSH_NONVOL, N_RBX
    code 1, PUSH_NONVOL, N_RBP

function saves_above_the_frame
    mov [rsp + 8], rbx
    push rdi
    sub rsp, 32
    xor ebx, ebx
    xor edi, edi
    call leaf
    mov rbx, [rsp + 48]
    add rsp, 32
    pop rdi
    jmp leaf
unwind saves_above_the_frame, 10, 4, section=.text
    code 10, SAVE_NONVOL, N_RBX
    .short 6
    code 10, ALLOC_SMALL, 3
    code 6, PUSH_NONVOL, N_RDI

function large_allocations
    sub rsp, 0x108
    sub rsp, 0x200
    mov [rsp + 0x100], r12
    movaps [rsp + 32], xmm6
    xor r12d, r12d
    call leaf
    mov r12, [rsp + 0x100]
    add rsp, 0x308
    rep ret
unwind large_allocations, 27, 10
    code 27, SAVE_XMM128, 6
    .short 2
    code 22, SAVE_NONVOL_FAR, 12
    .long 0x100
    code 14, ALLOC_LARGE, 1
    .long 0x200
    code 7, ALLOC_LARGE, 0
    .short 0x108 / 8

# Four fragments: a parent, its child, a grandchild, and one whose row points to the parent's row.
function split
    push rbx
    sub rsp, 48
    xor ebx, ebx
split_child:
    mov [rsp + 32], rsi
    xor esi, esi
    call leaf
    jmp split_grandchild
.Lsplit_return:
    mov rsi, [rsp + 32]
    jmp split_indirect
    .set .Lsplit_end, split_child
unwind split_child, 5, 2, flags=CHAINED
    code 5, SAVE_NONVOL, N_RSI
    .short 4
.Lsplit_row:
    row split, .Lsplit_info
.Lsplit_info:
    .byte 1, 5, 2, 0
    code 5, ALLOC_SMALL, 5
    code 1, PUSH_NONVOL, N_RBX
    .section .pdata
    row split, .Lsplit_info

function version_2
    push rbx
    sub rsp, 32
    xor ebx, ebx
    call leaf
    jmp 1f
    int3
1:  add rsp, 32
    pop rbx
    ret 0
unwind version_2, 5, 4, version=2
    code 4, EPILOG, 1
    code 0, EPILOG
    code 5, ALLOC_SMALL, 3
    code 1, PUSH_NONVOL, N_RBX

function split_grandchild
    mov [rsp + 40], rdi
    xor edi, edi
    call leaf
    mov rdi, [rsp + 40]
    jmp .Lsplit_return
unwind split_grandchild, 5, 3, flags=CHAINED
    code 5, SAVE_NONVOL_FAR, N_RDI
    .long 40
    .short 0xffff
    row split_child, .Lsplit_child_info

function split_indirect
    call leaf
    add rsp, 48
    pop rbx
    ret
.Lsplit_indirect_end:
    .section .pdata
    row split_indirect, .Lsplit_row+1

function returns_within_its_prologue
    sub rsp, 40
    test ecx, ecx
    jnz 1f
    add rsp, 40
    ret
1:  mov [rsp + 32], rbx
    xor ebx, ebx
    call leaf
    mov rbx, [rsp + 32]
    add rsp, 40
    ret
unwind returns_within_its_prologue, 18, 3
    code 18, SAVE_NONVOL, N_RBX
    .short 4
    code 4, ALLOC_SMALL, 4

# The rest is never run.

function machine_frame
    sub rsp, 16
    ud2
unwind machine_frame, 4, 2
    code 4, ALLOC_SMALL, 1
    code 0, PUSH_MACHFRAME, 0

function machine_frame_with_error_code
    sub rsp, 16
    ud2
unwind machine_frame_with_error_code, 4, 2
    code 4, ALLOC_SMALL, 1
    code 0, PUSH_MACHFRAME, 1

function version_3
    ud2
unwind version_3, 0, 0, version=3

function unknown_code
    ud2
unwind unknown_code, 0, 1
    code 0, 13

function own_parent
    ud2
unwind own_parent, 0, 0, flags=CHAINED
    row own_parent, .Lown_parent_info
