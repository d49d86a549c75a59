/* `sandboxed_crash WAY INSTALLER ACTION CALLS` crashes under a seccomp filter.
 *   WAY        fault, abort, divide, or thread: a fault after another thread has come and gone
 *   INSTALLER  prctl, seccomp, strict; unseen, which goes past a preloaded library; announced,
 * which does so only for the filter itself; launcher, which then runs the program anew; parent,
 * which does that in a child; refused, by the kernel; or none ACTION     kill, trap or fail for the
 * CALLS, or only: kill for all others CALLS      numbers, with commas */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef LINKED
#include <unspool/self.h>
#endif

enum { NO_FILTER = 99 };

static int *volatile nowhere;
static volatile int zero;

static int is(const char *word, const char *other) {
    return strcmp(word, other) == 0;
}

/* The number passes through arithmetic, both registers and memory, so that all are needed to read
 * the filter. */
static struct sock_fprog make_filter(const char *action, char *calls) {
    static struct sock_filter steps[256] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 12),
        BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 7),
        BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 2),
        BPF_STMT(BPF_ST, 5),
        BPF_STMT(BPF_LD | BPF_IMM, 3),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_LD | BPF_MEM, 5),
        BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
    };
    unsigned short count = 9;
    unsigned listed = is(action, "kill")   ? SECCOMP_RET_KILL_PROCESS
                      : is(action, "trap") ? SECCOMP_RET_TRAP
                      : is(action, "fail") ? SECCOMP_RET_ERRNO | EPERM
                                           : SECCOMP_RET_ALLOW;
    for (char *call; (call = strsep(&calls, ",")) && count < 250;) {
        unsigned number = (unsigned)strtoul(call, NULL, 10);
        steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
        steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    unsigned others = is(action, "only") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW;
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    return (struct sock_fprog){count, steps};
}

static long install(const char *installer, struct sock_fprog *filter) {
    if (is(installer, "none"))
        return 0;
    if (is(installer, "refused"))
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, ~0U, filter) == 0;
    int (*unseen_prctl)(int, ...) =
        (int (*)(int, ...))dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");
    int (*control)(int, ...) = is(installer, "unseen") ? unseen_prctl : prctl;
    if (control(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0)
        return -1;
    if (is(installer, "strict"))
        return prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT, 0L, 0L, 0L);
    if (is(installer, "seccomp")) {
        /* libseccomp tests the kernel with calls that must fail. */
        if (syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == 0 ||
            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == 0 || errno != EFAULT)
            return -1;
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter);
    }
    if (is(installer, "announced"))
        control = unseen_prctl;
    return control(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, filter, 0L, 0L);
}

static void *idle(void *unused) {
    return unused;
}

__attribute__((noinline)) static void crash(const char *way) {
    pthread_t thread;
    if (is(way, "thread") && pthread_create(&thread, NULL, idle, NULL) == 0)
        pthread_join(thread, NULL);
    if (is(way, "abort"))
        abort();
    if (is(way, "divide"))
        zero = 7 / zero;
    *nowhere = 1;
}

int main(int argc, char **argv) {
#ifdef LINKED
    if (usp_crash_handler_install(NULL) != USP_OK)
        return NO_FILTER;
#endif
    if (argc != 5)
        return NO_FILTER;
    struct sock_fprog filter = make_filter(argv[3], argv[4]);
    if (install(argv[2], &filter) != 0)
        return NO_FILTER;
    int status = 0;
    if (is(argv[2], "parent") && fork() > 0 && wait(&status) > 0)
        return 128 + WTERMSIG(status);
    if (is(argv[2], "launcher") || is(argv[2], "parent"))
        execl(argv[0], argv[0], argv[1], "none", "", "", NULL);
    crash(argv[1]);
    return 0;
}
