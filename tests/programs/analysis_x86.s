# The habits of Microsoft's 32-bit compiler and library, with no unwind data or symbols.
    .intel_syntax noprefix
    .macro function name
    .p2align 4, 0xcc
    .byte 0xcc, 0xcc
    .p2align 4, 0xcc
\name:
    .endm

    .text
    .globl _start
function _start
    push ebp
    mov ebp, esp
    call uses_helpers
    call uses_probe
    call mixes_conventions
    call guards_its_call
    call realigns
    pop ebp
    ret

function pops_two
    mov eax, [esp + 4]
    ret 8

function pops_none
    mov eax, [esp + 4]
    ret

# Builds its caller's frame. The slot that holds the frame's size receives the old ebp.
function enter_frame
    push esi
    mov eax, [esp + 8]
    mov [esp + 8], ebp
    lea ebp, [esp + 8]
    sub esp, eax
    push ebx
    push dword ptr [ebp - 4]
    mov dword ptr [ebp - 4], -1
    ret

function leave_frame
    pop ecx
    pop ebx
    mov esi, [ebp - 8]
    mov esp, ebp
    pop ebp
    push ecx
    ret

function uses_helpers
    push 24
    call enter_frame
    push 1
    call pops_none
    pop ecx
    call leave_frame
    ret

# Lowers its caller's sp by eax, touching each page.
function probe
    push ecx
    lea ecx, [esp + 8]
1:  cmp eax, 0x1000
    jb 2f
    sub ecx, 0x1000
    test [ecx], eax
    sub eax, 0x1000
    jmp 1b
2:  sub ecx, eax
    mov eax, esp
    mov esp, ecx
    mov ecx, [eax]
    push dword ptr [eax + 4]
    ret

function uses_probe
    push ebp
    mov ebp, esp
    mov eax, 0x2100
    call probe
    push 1
    push 2
    call pops_two
    leave
    ret

# Nothing but the balance of the frame shows which of these pop their arguments.
function mixes_conventions
    sub esp, 8
    push esi
    push edi
    mov esi, offset pops_two
    mov edi, offset pops_none
    push 1
    push 2
    call esi
    push 3
    call edi
    push 4
    push 5
    call edi
    add esp, 12
    pop edi
    push 6
    push 7
    call esi
    pop esi
    add esp, 8
    ret

function checks_target
    ret

function guards_its_call
    push esi
    mov esi, offset pops_two
    push 1
    push 2
    mov ecx, esi
    call dword ptr [guard]
    call esi
    pop esi
    ret

function realigns
    push ebx
    mov ebx, esp
    sub esp, 8
    and esp, -16
    add esp, 4
    push ebp
    mov ebp, [ebx + 4]
    mov [esp + 4], ebp
    mov ebp, esp
    sub esp, 24
    call mixes_conventions
    mov esp, ebp
    pop ebp
    mov esp, ebx
    pop ebx
    ret

    .data
guard:
    .long checks_target
