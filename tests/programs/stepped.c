/* Takes every kind of frame once, to be single-stepped. With an argument it opens a library too. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <alloca.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SEPARATE __attribute__((noinline))

/* In stepped_frames.S. */
void nested_states(int which);
void frame_by_expression(void (*callback)(void));
void return_address_in_register(void);
void after_empty_entry(void (*callback)(void));

static volatile int sink;
static char alternate_stack[1 << 16];

static SEPARATE void leaf(void) {
    sink++;
}

static SEPARATE void consume(char *buffer, size_t size) {
    snprintf(buffer, size, "%d %s", sink, "text");
    sink += buffer[0];
}

static SEPARATE void with_alloca(size_t size) {
    consume(alloca(size), size);
    sink++;
}

static SEPARATE void realigned(void) {
    _Alignas(128) char buffer[128];
    consume(buffer, sizeof buffer);
    sink++;
}

/* GCC then finds the frame through a saved pointer, and describes that by expressions. */
static SEPARATE void realigned_with_alloca(size_t size) {
    _Alignas(128) char buffer[128];
    consume(buffer, sizeof buffer);
    consume(alloca(size), size);
    sink++;
}

static SEPARATE int compare(const void *a, const void *b) {
    leaf();
    return *(const int *)a - *(const int *)b;
}

static void inner_handler(int number) {
    with_alloca((size_t)number * 8);
    sink++;
}

static void outer_handler(int number) {
    sink += number;
    raise(SIGUSR2);
    sink++;
}

/* The return address of a call that never returns lies past its function's end. */
static void fault_handler(int number) {
    exit(number != SIGSEGV); /* NOLINT(bugprone-signal-handler): nothing was interrupted */
}

static SEPARATE void take_signals(void) {
    sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer_handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    sink++;
}

static SEPARATE void open_library(const char *name) {
    void *library = dlopen(name, RTLD_LAZY);
    if (!library)
        exit(1);
    sink += dlsym(library, "cos") != NULL;
    dlclose(library);
}

static SEPARATE void finish(void) {
    static void (*volatile nowhere)(void);
    signal(SIGSEGV, fault_handler);
    nowhere(); /* NOLINT(clang-analyzer-core.CallAndMessage): the fault is the point */
    sink++;
}

int main(int argc, char **argv) {
    int numbers[] = {3, 1, 4, 1, 5};
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    with_alloca(100 + (size_t)argc);
    realigned();
    realigned_with_alloca(100 + (size_t)argc);
    for (int which = 0; which < 3; which++)
        nested_states(which);
    frame_by_expression(leaf);
    return_address_in_register();
    after_empty_entry(leaf);
    take_signals();
    sink += (int)time(NULL);
    if (argc > 1)
        open_library(argv[1]);
    finish();
    return 1;
}
