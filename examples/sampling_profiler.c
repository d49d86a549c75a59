/* A profiler in the manner of perf: a timer copies registers and stack bytes, and the samples are
 * later unwound in one batch. It profiles itself and prints a stack a line. Linux on x86_64.
 *
 *     cc -O2 sampling_profiler.c -o sampling_profiler $(pkg-config --cflags --libs unspool) */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include <unspool/unspool.h>

enum { SAMPLE_COUNT = 50, STACK_BYTES = 16384, MAX_FRAMES = 64, INTERVAL_US = 1000 };

typedef struct sample {
    usp_registers registers;
    usp_memory memory;
    char stack[STACK_BYTES];
    usp_frame frames[MAX_FRAMES];
} sample;

static sample samples[SAMPLE_COUNT];
static volatile sig_atomic_t taken;
static usp_context *context;
static usp_address_space *space;

static void take_sample(int number, siginfo_t *info, void *interrupted) {
    (void)number, (void)info;
    if (taken == SAMPLE_COUNT)
        return;
    sample *s = &samples[taken++];
    const greg_t *saved = ((ucontext_t *)interrupted)->uc_mcontext.gregs;
    s->registers.cpu = USP_CPU_X86_64;
    usp_registers_set(&s->registers, USP_X86_64_RIP, (uint64_t)saved[REG_RIP]);
    usp_registers_set(&s->registers, USP_X86_64_RSP, (uint64_t)saved[REG_RSP]);
    usp_registers_set(&s->registers, USP_X86_64_RBP, (uint64_t)saved[REG_RBP]);
    usp_registers_set(&s->registers, USP_X86_64_RBX, (uint64_t)saved[REG_RBX]);
    /* Unlike memcpy, this stops where the stack ends. */
    struct iovec copy = {s->stack, sizeof s->stack};
    struct iovec stack = {(void *)saved[REG_RSP], sizeof s->stack};
    ssize_t size = process_vm_readv(getpid(), &copy, 1, &stack, 1, 0);
    s->memory = (usp_memory){.window_address = (uint64_t)saved[REG_RSP],
                             .window = s->stack,
                             .window_size = size > 0 ? (size_t)size : 0};
}

static int add_image(struct dl_phdr_info *image, size_t size, void *err) {
    (void)size;
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (const ElfW(Phdr) *p = image->dlpi_phdr; p < image->dlpi_phdr + image->dlpi_phnum; p++) {
        if (p->p_type == PT_LOAD && start == UINT64_MAX)
            start = p->p_vaddr - p->p_offset;
        if (p->p_type == PT_LOAD)
            end = p->p_vaddr + p->p_memsz;
    }
    const char *path = image->dlpi_name[0] ? image->dlpi_name : "/proc/self/exe";
    usp_module *module = NULL;
    if (usp_module_open(context, path, USP_CPU_X86_64, &module, NULL) != USP_OK)
        return 0; /* the vDSO has no file */
    usp_status status =
        usp_address_space_add_image(space, module, image->dlpi_addr + start, end - start, err);
    usp_module_release(module); /* the address space keeps it */
    return (int)status;
}

static void print_stack(usp_symbolizer *symbolizer, const usp_walk *walk) {
    printf("[%s]", usp_end_name(walk->end));
    for (size_t i = walk->frame_count; i-- > 0;) {
        uint64_t offset = 0;
        size_t count = 0;
        usp_module *module =
            usp_address_space_find(space, usp_frame_lookup_address(&walk->frames[i]), &offset);
        if (module)
            usp_symbolizer_lookup(symbolizer, module, offset, &count, NULL);
        const char *function = count ? usp_symbolizer_result(symbolizer, 0)->function : NULL;
        printf(";%s", function ? function : "?");
    }
    puts(" 1");
}

static bool print_profile(usp_error *err) {
    usp_walk walks[SAMPLE_COUNT];
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        walks[i] = (usp_walk){.size = sizeof walks[i],
                              .frame_stride = sizeof(usp_frame),
                              .space = space,
                              .registers = &samples[i].registers,
                              .memory = &samples[i].memory,
                              .frames = samples[i].frames,
                              .frame_capacity = MAX_FRAMES};
    usp_symbolizer_options names_only = {
        .size = sizeof names_only, .flags = USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES};
    usp_walker *walker = NULL;
    usp_symbolizer *symbolizer = NULL;
    bool is_walked = usp_walker_create(context, NULL, &walker, err) == USP_OK &&
                     usp_walker_walk_batch(walker, walks, SAMPLE_COUNT, err) == USP_OK &&
                     usp_symbolizer_create(context, &names_only, &symbolizer, err) == USP_OK;
    for (size_t i = 0; is_walked && i < SAMPLE_COUNT; i++)
        print_stack(symbolizer, &walks[i]);
    usp_symbolizer_destroy(symbolizer);
    usp_walker_destroy(walker);
    return is_walked;
}

static __attribute__((noinline)) void work(void) {
    while (taken < SAMPLE_COUNT)
        continue;
}

int main(void) {
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, INTERVAL_US}, {0, INTERVAL_US}}, NULL);
    work();

    usp_error err;
    bool is_done = usp_context_create(NULL, &context, &err) == USP_OK &&
                   usp_address_space_create(context, USP_OS_LINUX, &space, &err) == USP_OK &&
                   dl_iterate_phdr(add_image, &err) == USP_OK && print_profile(&err);
    char message[1024];
    if (!is_done)
        fprintf(stderr, "%s\n", usp_error_format(&err, message, sizeof message));
    usp_address_space_destroy(space);
    usp_context_destroy(context);
    return is_done ? 0 : 1;
}
