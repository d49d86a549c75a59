/* Single-steps some of its own calls with x86_64's trap flag. Before each instruction it writes
 * rbp, rsp and rip to standard output, and then the top of its stack. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

enum { STACK_COPY_SIZE = 1024, TRAP_FLAG = 0x100 };

static volatile long sink;
static volatile sig_atomic_t is_stepping;

OPAQUE long leaf(long value) {
    return sink += value;
}

OPAQUE long saves_registers(long a, long b) {
    return leaf(a) * b + a;
}

/* NOLINTNEXTLINE(misc-no-recursion): the stack is to hold one function several times */
OPAQUE long recurses(long depth) {
    volatile long locals[5] = {depth};
    return depth < 2 ? saves_registers(depth, 3)
                     : recurses(depth - 1) * recurses(depth - 2) + locals[0];
}

OPAQUE long has_varying_frame(long size) {
    volatile char bytes[size];
    bytes[0] = 1;
    return leaf(size) + bytes[0];
}

OPAQUE long called_indirectly(long value) {
    return value + sink;
}

OPAQUE void stepped(long (*function)(long)) {
    is_stepping = 1;
    raise(SIGTRAP);
    sink = recurses(4);
    sink = has_varying_frame(40);
    sink = function(1);
    is_stepping = 0;
}

static void dump_step(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_EFL] = is_stepping ? registers[REG_EFL] | TRAP_FLAG : 0;
    greg_t head[] = {registers[REG_RBP], registers[REG_RSP], registers[REG_RIP]};
    if (write(1, head, sizeof head) < 0 ||
        write(1, (void *)registers[REG_RSP], STACK_COPY_SIZE) != STACK_COPY_SIZE)
        _exit(1);
}

int main(void) {
    struct sigaction action = {.sa_sigaction = dump_step, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, 0);
    stepped(called_indirectly);
    return 0;
}
