/* Native programs for the tests of the sampler that stops threads, by name:
 *   burner            uses CPU time, and prints whether it was ever traced
 *   loader LIBRARY    does so too, and then loads Python to use as much again
 *   privileged        prints its effective user
 *   debugger [PID]    attaches to a process, by default its parent, and prints the result */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef DEBUGGER
int main(int argc, char **argv) {
    pid_t pid = argc > 1 ? atoi(argv[1]) : getppid();
    long result = ptrace(PTRACE_ATTACH, pid, NULL, NULL);
    if (result == 0 && waitpid(pid, NULL, 0) == pid)
        ptrace(PTRACE_DETACH, pid, NULL, NULL);
    printf("%ld\n", result);
    return 0;
}
#else
static int is_traced(void) {
    char line[256];
    int tracer = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "TracerPid: %d", &tracer);
    fclose(status);
    return tracer != 0;
}

static __attribute__((noinline)) int burn_natively(void) {
    int was_traced = 0;
    while (clock() < CLOCKS_PER_SEC * 3 / 10) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
        was_traced |= is_traced();
    }
    return was_traced;
}

static int run_python(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    int (*python)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    return python ? python(3, (char *[]){"/usr/bin/python3", "stopped.py", "work"}) : 1;
}

int main(int argc, char **argv) {
    if (strcmp(argv[0], "./privileged") == 0)
        return printf("%d\n", (int)geteuid()) < 0;
    printf("%d\n", burn_natively());
    return argc > 1 ? run_python(argv[1]) : 0;
}
#endif
