# Functions that never return, packed without padding as Microsoft's linker packs its library.
# Each calls the next, and the last one ends the run. Nothing but a call shows where each starts.
    .intel_syntax noprefix
    .text
    .globl _start
_start:
    push ebp
    mov ebp, esp
    xor eax, eax
    call stops_after_import
    int3

# The analyser cannot see that the callee of this call never returns.
stops_after_import:
    push esi
    push edi
    mov ecx, offset calls_what_follows
    call ecx
# It follows a call, and has no prologue.
follows_a_call:
    test eax, eax
    push 7
    call has_finally_block
    int3

calls_what_follows:
    push ebx
    call follows_its_caller
follows_its_caller:
    sub esp, 8
    call follows_a_call
    int3

# The nearest target of a call before its last instructions is not its start.
has_finally_block:
    mov edx, 1
    sub esp, 12
    call finally_block
    jmp 1f
finally_block:
    inc edx
    ret
1:  inc edx
    call jumps_with_frame
    int3

# As `operator new` does when it throws.
jumps_with_frame:
    push ebp
    mov ebp, esp
    {disp32} jmp only_jumped_to
    int3
only_jumped_to:
    push ebp
    mov ebp, esp
    sub esp, 12
    call stop
    int3

stop:
    test eax, eax
    jz 1f
    ret
1:  jmp eax
