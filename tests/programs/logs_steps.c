/* Single-steps a command with all its threads and children, and logs each instruction before it
 * runs. Usage: logs_steps LOG COMMAND... A SIGUSR1 is passed on; other signals are dropped. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum kind {
    STEP,
    MAPPINGS, /* `pc` bytes of /proc/PID/maps follow */
    SIGNAL,   /* the thread's last step has not run */
};

struct entry {
    uint32_t kind, tid;
    uint64_t pc, sp, ax;
    uint64_t code, stack; /* the words at pc and sp */
};

static void log_mappings(FILE *log, pid_t tid) {
    static char text[1 << 16];
    snprintf(text, sizeof text, "/proc/%d/maps", tid);
    FILE *maps = fopen(text, "r");
    if (!maps)
        return;
    struct entry entry = {.kind = MAPPINGS, .tid = tid, .pc = fread(text, 1, sizeof text, maps)};
    fwrite(&entry, sizeof entry, 1, log);
    fwrite(text, 1, entry.pc, log);
    fclose(maps);
}

static void log_step(FILE *log, pid_t tid) {
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0)
        return;
    if (registers.orig_rax == SYS_mmap || registers.orig_rax == SYS_execve ||
        registers.orig_rax == SYS_munmap)
        log_mappings(log, tid);
    struct entry entry = {STEP,
                          tid,
                          registers.rip,
                          registers.rsp,
                          registers.rax,
                          ptrace(PTRACE_PEEKTEXT, tid, registers.rip, 0),
                          ptrace(PTRACE_PEEKDATA, tid, registers.rsp, 0)};
    fwrite(&entry, sizeof entry, 1, log);
}

int main(int argc, char **argv) {
    FILE *log = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!log)
        return 2;
    pid_t first = fork();
    if (first == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[2], argv + 2);
        _exit(127);
    }
    int result = 1;
    int status = 0;
    long stops = 0;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            result = tid == first ? status != 0 : result;
            continue;
        }
        if (stops++ == 0)
            ptrace(PTRACE_SETOPTIONS, tid, 0,
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEEXEC |
                       PTRACE_O_EXITKILL);
        int stop = status >> 8; /* with the event, if it is for one */
        if (stop == SIGTRAP || stop == SIGSTOP)
            log_step(log, tid);
        if (stop == SIGUSR1)
            fwrite(&(struct entry){.kind = SIGNAL, .tid = tid}, sizeof(struct entry), 1, log);
        ptrace(PTRACE_SINGLESTEP, tid, 0, stop == SIGUSR1 ? SIGUSR1 : 0);
    }
    return fclose(log) != 0 || result;
}
