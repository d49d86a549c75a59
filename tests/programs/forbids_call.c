/* `forbids_call perf|ptrace|both|memory COMMAND...` runs a command as containers do: with
 * perf_event_open, ptrace, both, or process_vm_readv refused by a seccomp filter. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    unsigned first = strcmp(argv[1], "ptrace") == 0 ? SYS_ptrace : SYS_perf_event_open;
    if (strcmp(argv[1], "memory") == 0)
        first = SYS_process_vm_readv;
    unsigned other = strcmp(argv[1], "both") == 0 ? SYS_ptrace : first;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, other, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
        prctl(PR_SET_SECCOMP, (unsigned long)SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(argv[2], argv + 2);
    return 127;
}
