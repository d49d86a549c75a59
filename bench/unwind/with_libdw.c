/* libdw's frame walker, with one Dwfl for all samples so that it keeps what it has parsed. */
#include "samples.h"

#include <elfutils/libdwfl.h>

enum { THREAD = 1 };

static bench_sample *current;

static pid_t next_thread(Dwfl *dwfl, void *argument, void **thread_argument) {
    (void)dwfl;
    if (*thread_argument)
        return 0;
    *thread_argument = argument;
    return THREAD;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *value, void *argument) {
    (void)dwfl, (void)argument;
    return usp_memory_read(&current->memory, address, value, sizeof *value);
}

static bool set_registers(Dwfl_Thread *thread, void *argument) {
    (void)argument;
    return dwfl_thread_state_registers(thread, 0, USP_X86_64_RIP + 1, current->registers.values);
}

/* No separate debug files: the other unwinders need none either. */
static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word crc, char **found) {
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc;
    *found = NULL;
    return -1;
}

static int on_frame(Dwfl_Frame *frame, void *argument) {
    uint64_t *count = argument;
    if (*count == MAX_FRAMES || !dwfl_frame_pc(frame, &count[1 + *count], NULL))
        return DWARF_CB_ABORT;
    ++*count;
    return DWARF_CB_OK;
}

void unwind_with_libdw(const bench_input *input, bench_output *output) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_debuginfo};
    static const Dwfl_Thread_Callbacks thread_callbacks = {.next_thread = next_thread,
                                                           .memory_read = read_memory,
                                                           .set_initial_registers = set_registers};
    Dwfl *dwfl = dwfl_begin(&callbacks);
    for (size_t i = 0; dwfl && i < input->modules.count; i++) {
        const bench_module *module = &input->modules.items[i];
        if (!dwfl_report_elf(dwfl, module->path, module->path, -1, module->bias, true))
            die(dwfl_errmsg(-1));
    }
    if (!dwfl || dwfl_report_end(dwfl, NULL, NULL) != 0 ||
        !dwfl_attach_state(dwfl, NULL, THREAD, &thread_callbacks, &current))
        die(dwfl_errmsg(-1));
    for (size_t i = 0; i < input->samples.count; i++) {
        current = &input->samples.items[i];
        uint64_t *count = output->next;
        *count = 0;
        dwfl_getthread_frames(dwfl, THREAD, on_frame, count);
        output->next += 1 + *count;
    }
}
