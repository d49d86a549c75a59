/* Prints "ready" and the address of some generated code, and then spins in that code. For x86.
 * With a user's id as its argument, it first waits for a line, and leaves the spinning to a child
 * that has become that user. The process that spins prints its id. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void hand_over_to(uid_t user) {
    getchar();
    if (fork() != 0)
        _exit(wait(NULL) < 0);
    if (setuid(user) != 0)
        _exit(1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int main(int argc, char **argv) {
    static const unsigned char jump_to_itself[] = {0xeb, 0xfe};
    void *code = mmap(NULL, sizeof jump_to_itself, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, jump_to_itself, sizeof jump_to_itself);
    setlinebuf(stdout);
    puts("ready");
    if (argc > 1)
        hand_over_to((uid_t)strtol(argv[1], NULL, 10));
    printf("%lx %d\n", (unsigned long)code, (int)getpid());
    ((void (*)(void))code)();
}
