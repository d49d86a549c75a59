/* Unwinds from registers and a memory callback, as a profiler or debugger would for another
 * process. To need no other process, it captures its own state. Linux on x86_64.
 *
 *     cc unwind_registers.c $(pkg-config --cflags --libs unspool) */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include <unspool/unspool.h>

enum { MAX_FRAMES = 64 };

static usp_error err;

static void check(usp_status status) {
    char message[1024];
    if (status != USP_OK) {
        fprintf(stderr, "%s\n", usp_error_format(&err, message, sizeof message));
        exit(1);
    }
}

/* A wrong address makes this fail, where a plain load would fault. */
static bool read_memory(void *pid, uint64_t address, void *buffer, size_t size) {
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(*(pid_t *)pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static void add_executable_mappings(usp_context *context, usp_address_space *space) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4200];
    while (maps && fgets(line, sizeof line, maps)) {
        uint64_t start = 0;
        uint64_t end = 0;
        uint64_t offset = 0;
        char permissions[5];
        char path[4096];
        usp_module *module = NULL;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %4095[^\n]", &start, &end,
                   permissions, &offset, path) == 5 &&
            permissions[2] == 'x' &&
            usp_module_open(context, path, USP_CPU_X86_64, &module, NULL) == USP_OK) {
            check(usp_address_space_add_mapping(space, module, start, end - start, offset, &err));
            usp_module_release(module); /* the address space keeps it */
        }
    }
    if (maps)
        fclose(maps);
}

static void print_frame(const usp_address_space *space, usp_symbolizer *symbolizer,
                        const usp_frame *frame) {
    uint64_t offset = 0;
    size_t count = 0;
    usp_module *module = usp_address_space_find(space, usp_frame_lookup_address(frame), &offset);
    if (module)
        check(usp_symbolizer_lookup(symbolizer, module, offset, &count, &err));
    if (count == 0)
        printf("%s+0x%" PRIx64 "\n", module ? usp_module_name(module) : "?", offset);
    for (size_t i = 0; i < count; i++) {
        const usp_symbol *symbol = usp_symbolizer_result(symbolizer, i);
        printf("%s at %s:%" PRIu32 " (%s)\n", symbol->function ? symbol->function : "?",
               symbol->file ? symbol->file : "?", symbol->line,
               symbol->flags & USP_SYMBOL_INLINED ? "inlined" : usp_method_name(frame->method));
    }
}

static __attribute__((noinline)) void print_stack(usp_context *context,
                                                  const usp_address_space *space) {
    ucontext_t state;
    getcontext(&state);
    const greg_t *captured = state.uc_mcontext.gregs;
    usp_registers registers = {.cpu = USP_CPU_X86_64};
    usp_registers_set(&registers, USP_X86_64_RIP, (uint64_t)captured[REG_RIP]);
    usp_registers_set(&registers, USP_X86_64_RSP, (uint64_t)captured[REG_RSP]);
    usp_registers_set(&registers, USP_X86_64_RBP, (uint64_t)captured[REG_RBP]);
    usp_registers_set(&registers, USP_X86_64_RBX, (uint64_t)captured[REG_RBX]);

    pid_t pid = getpid();
    usp_memory memory = {.read = read_memory, .context = &pid};
    usp_frame frames[MAX_FRAMES];
    usp_walk walk = {.size = sizeof walk,
                     .frame_stride = sizeof frames[0],
                     .space = space,
                     .registers = &registers,
                     .memory = &memory,
                     .frames = frames,
                     .frame_capacity = MAX_FRAMES};
    usp_walker *walker = NULL;
    check(usp_walker_create(context, NULL, &walker, &err));
    check(usp_walker_walk(walker, &walk, &err));
    usp_walker_destroy(walker);

    usp_symbolizer *symbolizer = NULL;
    check(usp_symbolizer_create(context, NULL, &symbolizer, &err));
    for (size_t i = 0; i < walk.frame_count; i++)
        print_frame(space, symbolizer, &frames[i]);
    usp_symbolizer_destroy(symbolizer);
    printf("%s\n", usp_end_name(walk.end));
}

int main(void) {
    usp_context *context = NULL;
    usp_address_space *space = NULL;
    check(usp_context_create(NULL, &context, &err));
    check(usp_address_space_create(context, USP_OS_LINUX, &space, &err));
    add_executable_mappings(context, space);
    print_stack(context, space);
    usp_address_space_destroy(space);
    usp_context_destroy(context);
    return 0;
}
