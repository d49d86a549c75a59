/* Has a child that is killed between making its shared memory and marking that for removal.
 * Prints the child's pid. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;
static volatile pid_t child = -1;

void *shmat(int id, const void *address, int flags) {
    if (child == 0)
        raise(SIGKILL);
    void *(*next_shmat)(int, const void *, int) = dlsym(RTLD_NEXT, "shmat");
    return next_shmat(id, address, flags);
}

int main(void) {
    int status = 0;
    child = fork();
    sink = malloc(1);
    wait(&status);
    printf("%d\n", child);
    return !WIFSIGNALED(status);
}
