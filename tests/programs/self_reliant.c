/* Does what its argument names, and prints what it finds. It must behave alike with and without
 * the crash handler. With LINKED it installs that after its own handler. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef LINKED
#include <unspool/self.h>
#endif

enum { PAGE = 4096, THREAD_COUNT = 500 };

static int *volatile nowhere;
static struct sigaction previous;
static volatile char *page;

static void say(const char *text) {
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        _exit(2);
}

static void on_own_crash(int number) {
    say("own report\n");
    _exit(number);
}

static void ask(void) {
    for (int number = 1; number < SIGSYS + 1; number++)
        if (sigaction(number, NULL, &previous) == 0 && previous.sa_handler != SIG_DFL)
            printf("%d is taken\n", number);
    printf("%d\n", signal(SIGBUS, SIG_DFL) == SIG_DFL && sysv_signal(SIGFPE, SIG_IGN) == SIG_DFL);
    fflush(stdout);
    if (signal(SIGSEGV, on_own_crash) == SIG_DFL)
        *nowhere = 1;
}

static void pass_on(int number, siginfo_t *info, void *context) {
    if (previous.sa_handler != SIG_DFL) {
        previous.sa_sigaction(number, info, context);
        return;
    }
    say("own report\n");
    sigaction(number, &previous, NULL);
}

static void chain(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO},
              &previous);
    *nowhere = 1;
}

static void report_and_return(int number) {
    (void)number;
    say("own report\n");
}

static void report_and_raise(int number) {
    say("own report\n");
    raise(number);
}

/* The kernel restores the default action when it calls either handler. */
static void reset(void) {
    struct sigaction action = {.sa_handler = report_and_raise, .sa_flags = (int)SA_RESETHAND};
    sysv_signal(SIGSEGV, report_and_return);
    sigaction(SIGSEGV, &action, &previous);
    if (previous.sa_handler == report_and_return)
        *nowhere = 1;
}

static void reset_and_return(void) {
    sysv_signal(SIGSEGV, report_and_raise);
    if (sysv_signal(SIGSEGV, report_and_return) == report_and_raise)
        *nowhere = 1;
}

static void unprotect(int number) {
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler): on Linux it is a plain system call */
    mprotect((void *)page, PAGE, PROT_READ | PROT_WRITE);
}

static char small_stack[1 << 16];
static volatile size_t used_by_a_signal;

static void measure_signal(int number) {
    (void)number;
    used_by_a_signal =
        (size_t)(small_stack + sizeof small_stack - (char *)__builtin_frame_address(0));
}

static void abort_after_report(int number) {
    (void)number;
    say("own report\n");
    abort();
}

/* Its handler aborts on a stack that has room for one signal, but not for two. */
static void cramp(void) {
    sigaltstack(&(stack_t){.ss_sp = small_stack, .ss_size = sizeof small_stack}, NULL);
    struct sigaction action = {.sa_handler = measure_signal, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    size_t size = used_by_a_signal + 2048;
    sigaltstack(&(stack_t){.ss_sp = small_stack + sizeof small_stack - size, .ss_size = size},
                NULL);
    action.sa_handler = abort_after_report;
    sigaction(SIGSEGV, &action, NULL);
#ifdef LINKED
    usp_crash_handler_install(NULL);
#endif
    *nowhere = 1;
}

static sem_t gate;

static void *wait_at_gate(void *unused) {
    while (sem_wait(&gate) != 0)
        continue;
    return unused;
}

static void recover(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, wait_at_gate, NULL);
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, unprotect);
#ifdef LINKED
    usp_crash_handler_install(NULL);
#endif
    *page = 1;
    sem_post(&gate);
    pthread_join(thread, NULL);
    say("recovered\n");
}

static void *fault(void *unused) {
    *nowhere = 1;
    return unused;
}

/* Returns from main as soon as its input ends, which the test does when the report has begun. */
static void leave(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, fault, NULL);
    getchar();
}

static int count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int c; maps && (c = getc(maps)) != EOF;)
        count += c == '\n';
    if (maps)
        fclose(maps);
    return count;
}

/* Prints how many threads with the smallest stack it got, and how many mappings they took. */
static void multiply(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    int mappings = count_mappings();
    int count = 0;
    for (pthread_t thread; count < THREAD_COUNT; count++)
        if (pthread_create(&thread, &attributes, wait_at_gate, NULL) != 0)
            break;
    printf("%d %d\n", count, count_mappings() - mappings);
}

/* Prints how much memory is locked once it has some threads. */
static void lock(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    pthread_t thread;
    char line[PAGE];
    FILE *status = fopen("/proc/self/status", "r");
    if (!status || mlockall(MCL_FUTURE) != 0)
        exit(2);
    for (int i = 0; i < 6; i++)
        pthread_create(&thread, &attributes, wait_at_gate, NULL);
    while (fgets(line, sizeof line, status))
        if (strstr(line, "VmLck:"))
            say(line);
    fclose(status);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"ask", ask},     {"chain", chain}, {"recover", recover},
                {"cramp", cramp}, {"leave", leave}, {"multiply", multiply},
                {"reset", reset}, {"lock", lock},   {"return", reset_and_return}};
    sem_init(&gate, 0, 0);
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++)
        if (strcmp(argv[argc - 1], ways[i].name) == 0)
            ways[i].run();
    return 0;
}
