/* Recurses, jumps out of calls, takes a signal and forks, all in a few thousand instructions. It is
 * built without the C library, for x86_64. */
#include <signal.h>
#include <sys/syscall.h>

#define FRAME __attribute__((noinline))

enum { HAS_RESTORER = 0x04000000, SIGNAL_SET_SIZE = 8 };

static volatile long count;
static void *landing[5];

static inline long call_kernel(long number, long first, long second) {
    register long fourth __asm__("r10") = number == SYS_rt_sigaction ? SIGNAL_SET_SIZE : 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(0), "r"(fourth)
                     : "rcx", "r11", "memory");
    return number;
}

static FRAME long fibonacci(long n) { /* NOLINT(misc-no-recursion): makes a deep tree of calls */
    count++;
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static FRAME void jump_out(void) {
    __builtin_longjmp(landing, 1);
}

static FRAME void handler(void) {
    count += fibonacci(3);
}

static FRAME void end_signal(void) {
    call_kernel(SYS_rt_sigreturn, 0, 0);
}

static FRAME void take_signal(void) {
    long action[] = {(long)handler, HAS_RESTORER, (long)end_signal, 0};
    call_kernel(SYS_rt_sigaction, SIGUSR1, (long)action);
    call_kernel(SYS_kill, call_kernel(SYS_getpid, 0, 0), SIGUSR1);
    count++;
}

__attribute__((force_align_arg_pointer)) void start(void) {
    long (*volatile indirect)(long) = fibonacci;
    if (!__builtin_setjmp(landing))
        jump_out();
    take_signal();
    count += indirect(9);
    call_kernel(SYS_clone, SIGCHLD, 0);
    count += indirect(7);
    call_kernel(SYS_wait4, -1, 0);
    call_kernel(SYS_exit, 0, 0);
}
