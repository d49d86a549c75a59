/* Crashes on a stack that x86_64 assembly has set up, in the way that its argument names. */
#include <string.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

enum { STACK_SIZE = 1 << 16, CLONE_AS_THREAD = 0x10f00, STACK_COUNT = 3 };

static char stacks[STACK_COUNT][STACK_SIZE] __attribute__((aligned(16)));
static int *volatile nowhere = (int *)16;
static volatile int count;

void call_on_stack(void (*function)(void), char *top);
__asm__(".text\n"
        ".type call_on_stack, @function\n"
        "call_on_stack: .cfi_startproc\n"
        "    push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "    mov %rsi, %rsp\n"
        "    call *%rdi\n"
        "    leave; .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack");

/* As in the sanitizers, one table entry covers the parent's code and the child's. */
void start_thread_inline(long flags, char *top, void (*function)(void));
__asm__(".type start_thread_inline, @function\n"
        "start_thread_inline: .cfi_startproc\n"
        "    push %rbx; .cfi_def_cfa_offset 16\n"
        "    mov %rdx, %rbx\n"
        "    mov $56, %eax\n"
        "    syscall\n"
        "    test %rax, %rax\n"
        "    jne 1f\n"
        "    call *%rbx\n"
        "    mov $60, %rax\n"
        "    syscall\n"
        "1:  pop %rbx; .cfi_def_cfa_offset 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size start_thread_inline, . - start_thread_inline");

static FRAME void fault(void) {
    *nowhere = 1;
}

static FRAME void on_highest(void) {
    call_on_stack(fault, stacks[0] + STACK_SIZE);
    count++;
}

static FRAME void on_middle(void) {
    call_on_stack(on_highest, stacks[2] + STACK_SIZE);
    count++;
}

/* Makes its caller's frame record seem to be its own. */
static FRAME void damage_chain(void) {
    void *volatile *record = __builtin_frame_address(0);
    *(void *volatile *)record[0] = (void *)record;
    *nowhere = 1;
}

static FRAME void damaged_inner(void) {
    count += __builtin_frame_address(0) != NULL;
    damage_chain();
    count++;
}

static FRAME void damaged_outer(void) {
    count += __builtin_frame_address(0) != NULL;
    damaged_inner();
    count++;
}

int main(int argc, char **argv) {
    (void)argc;
    if (strcmp(argv[1], "switch") == 0)
        call_on_stack(on_middle, stacks[1] + STACK_SIZE);
    if (strcmp(argv[1], "circle") == 0)
        damaged_outer();
    memset(stacks, '=', sizeof stacks);
    start_thread_inline(CLONE_AS_THREAD, stacks[1], fault);
    return pause();
}
