#include "source/process/capture.h"

#include "base/sorted.h"
#include "format/elf/core.h"
#include "source/process/linux/pause.h"
#include "source/process/live.h"
#include "source/process/mapper.h"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    RED_ZONE_SIZE = 128,
    /* A stack runs from sp to the end of its mapping. Where that is further than a thread's stack
     * would reach, as in a heap of coroutines, only a little is copied at first. */
    LARGEST_STACK = 16 << 20,
    FIRST_PART_OF_STACK = 256 << 10,
    /* How much a stack may have grown since the walk that asked for it. */
    STACK_SLACK = 64 << 10,
    REGISTER_BLOCK_SIZE = 512,
    SYSTEM_CALL_ARGUMENTS = 6,
};

/* ptrace gives a thread's registers in the layout of the mode that it runs in. */
static const struct {
    size_t block_size;
    uint8_t arguments[SYSTEM_CALL_ARGUMENTS];
} conventions[] = {
    [USP_CPU_X86_64] = {216,
                        {USP_X86_64_RDI, USP_X86_64_RSI, USP_X86_64_RDX, USP_X86_64_R8 + 2,
                         USP_X86_64_R8, USP_X86_64_R8 + 1}},
    [USP_CPU_X86] = {68,
                     {USP_X86_EBX, USP_X86_ECX, USP_X86_EDX, USP_X86_ESI, USP_X86_EDI,
                      USP_X86_EBP}},
    [USP_CPU_AARCH64] = {272, {0, 1, 2, 3, 4, 5}},
    [USP_CPU_ARM] = {72, {0, 1, 2, 3, 4, 5}},
};

typedef struct range {
    uint64_t start, end;
} range;

typedef struct capture {
    usp_snapshot *snapshot;
    const usp_addresses *other_stacks;
    uint32_t reader; /* a thread through which the process can be read; the first may have ended */
    usp_buffer text;
    USP_VECTOR(range) mappings;
} capture;

/* Empty if it cannot be read. Lasts until the next call. */
static usp_bytes read_thread_file(capture *c, uint32_t id, const char *name) {
    usp_status status = usp_live_read_file(c->snapshot->allocator, id, name, &c->text, NULL);
    c->snapshot->is_out_of_memory |= status == USP_E_MEMORY;
    return status == USP_OK ? usp_buffer_bytes(&c->text) : (usp_bytes){0};
}

/* Leaves the maps in `text`. */
static usp_status find_reader(capture *c, uint32_t pid, usp_error *err) {
    const usp_allocator *allocator = c->snapshot->allocator;
    usp_thread_ids ids = {0};
    usp_status status = usp_live_list_threads(allocator, pid, &ids, err);
    for (size_t i = 0; i < ids.count && status == USP_OK && c->text.count == 0; i++) {
        c->reader = ids.items[i];
        status = usp_live_read_file(allocator, c->reader, "maps", &c->text, err);
    }
    usp_vector_deinit(allocator, &ids);
    if (status == USP_OK && c->text.count == 0)
        return usp_fail(err, USP_E_MISSING, "has ended, or is a thread of the kernel");
    return status;
}

static usp_status set_system(usp_snapshot *snapshot, bool is_64_bit, usp_error *err) {
    usp_kernel kernel;
    usp_live_describe_kernel(snapshot->allocator, &kernel);
    usp_cpu cpu = kernel.cpu;
    if (cpu == USP_CPU_X86_64 || cpu == USP_CPU_X86)
        cpu = is_64_bit ? USP_CPU_X86_64 : USP_CPU_X86;
    else if (cpu == USP_CPU_AARCH64 || cpu == USP_CPU_ARM)
        cpu = is_64_bit ? USP_CPU_AARCH64 : USP_CPU_ARM;
    USP_TRY(usp_snapshot_set_target(snapshot, USP_OS_LINUX, cpu, err));
    snapshot->system.os_version = usp_snapshot_format(snapshot, "%s", kernel.release);
    long cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
    snapshot->system.cpu_count = cpu_count > 0 ? (uint32_t)cpu_count : 0;
    return USP_OK;
}

static void list_modules(usp_snapshot *snapshot) {
    const usp_mapping_table *table = snapshot->space->table;
    for (size_t i = 0; i < table->mappings.count; i++) {
        const usp_mapping *mapping = &table->mappings.items[i];
        if (!mapping->module)
            continue;
        uint64_t address = usp_address_space_load_address(snapshot->space, mapping);
        size_t count = snapshot->modules.count;
        if (count > 0 && snapshot->modules.items[count - 1].address == address)
            continue;
        const usp_binary *binary = usp_module_file(mapping->module, USP_ROLE_CODE);
        uint64_t inode = usp_module_spec_of(mapping->module)->origin.inode;
        usp_loaded_module loaded = {
            .address = address,
            .size = binary ? usp_image_size(binary) : mapping->end - address,
            .module = usp_module_retain(mapping->module),
            .is_own_file = binary && binary->file->stamp.inode == inode,
        };
        usp_snapshot_list_module(snapshot, loaded);
    }
}

static usp_status read_layout(capture *c, uint32_t pid, usp_error *err) {
    usp_snapshot *snapshot = c->snapshot;
    USP_TRY(find_reader(c, pid, err));
    usp_process_mapping mapping = {0};
    for (usp_bytes maps = usp_buffer_bytes(&c->text); usp_maps_next(&maps, &mapping);)
        if (!usp_vector_push(snapshot->allocator, &c->mappings,
                             (range){mapping.start, mapping.start + mapping.size}))
            return usp_fail_memory(err);
    USP_TRY(set_system(snapshot, mapping.start > UINT32_MAX, err));

    usp_mapper mapper;
    usp_mapper_init(&mapper, snapshot->context);
    usp_status status = usp_mapper_add_live_process(&mapper, snapshot->space, c->reader, err);
    usp_mapper_deinit(&mapper);
    USP_TRY(status);
    list_modules(snapshot);
    usp_bytes auxv = read_thread_file(c, c->reader, "auxv");
    usp_snapshot_set_executable(
        snapshot, usp_core_auxv_value(auxv, usp_arch_of(snapshot->system.cpu), USP_AT_ENTRY));
    return USP_OK;
}

/* The mappings were read a moment ago, so a new thread's stack may be in none of them. */
static void copy_stack(capture *c, uint64_t sp, uint64_t below, uint64_t part) {
    range wanted = {sp, sp + part};
    size_t count = usp_vector_count_up_to(&c->mappings, sp);
    if (count > 0 && sp < c->mappings.items[count - 1].end) {
        range mapping = c->mappings.items[count - 1];
        wanted.start -= usp_min(below, sp - mapping.start);
        if (mapping.end - sp <= LARGEST_STACK)
            wanted.end = mapping.end;
    }
    size_t size = (size_t)(wanted.end - wanted.start);
    struct iovec local = {usp_snapshot_alloc(c->snapshot, size), size};
    struct iovec remote = {(void *)(uintptr_t)wanted.start, size};
    ssize_t copied =
        local.iov_base ? process_vm_readv((pid_t)c->reader, &local, 1, &remote, 1, 0) : 0;
    if (copied > 0)
        usp_snapshot_add_region(c->snapshot, wanted.start,
                                (usp_bytes){local.iov_base, (size_t)copied});
}

static usp_bytes read_register_set(uint32_t id, uintptr_t type, void *block) {
    struct iovec space = {block, REGISTER_BLOCK_SIZE};
    bool is_read = ptrace(PTRACE_GETREGSET, (pid_t)id, (void *)type, &space) == 0;
    return (usp_bytes){block, is_read ? space.iov_len : 0};
}

static bool read_stopped_registers(usp_snapshot *snapshot, uint32_t id, usp_saved_thread *thread) {
    uint8_t block[REGISTER_BLOCK_SIZE];
    uint64_t mask = 0;
    if (snapshot->system.cpu == USP_CPU_AARCH64 &&
        usp_core_read_pointer_auth_mask(read_register_set(id, USP_NT_ARM_PAC_MASK, block), &mask))
        usp_address_space_set_pointer_auth_mask(snapshot->space, mask);

    usp_bytes set = read_register_set(id, USP_NT_PRSTATUS, block);
    for (usp_cpu cpu = USP_CPU_X86_64; cpu < USP_COUNT_OF(conventions); cpu++) {
        uint32_t flags = 0;
        if (set.size == conventions[cpu].block_size &&
            usp_core_read_registers(set, usp_arch_of(cpu), &thread->registers, &flags)) {
            usp_saved_thread_set_flags(thread, flags);
            return true;
        }
    }
    return false;
}

/* The kernel shows a system call's number and arguments, or -1; and then sp and the pc. */
static bool read_blocked_registers(capture *c, uint32_t id, usp_registers *registers) {
    const usp_arch *arch = usp_arch_of(c->snapshot->system.cpu);
    usp_bytes text = read_thread_file(c, id, "syscall");
    usp_bytes line = {0};
    usp_take_line(&text, &line);
    usp_take_word(&line);
    uint64_t values[SYSTEM_CALL_ARGUMENTS + 2];
    size_t count = 0;
    while (count < USP_COUNT_OF(values) && usp_parse_hex(usp_take_word(&line), &values[count]))
        count++;
    if (count < 2)
        return false;
    *registers = (usp_registers){.cpu = arch->cpu};
    for (size_t i = 0; i < count - 2; i++)
        usp_registers_set(registers, conventions[arch->cpu].arguments[i], values[i]);
    usp_registers_set(registers, arch->sp, values[count - 2]);
    usp_registers_set(registers, arch->pc, values[count - 1]);
    return true;
}

static void copy_threads(void *context, const usp_held_thread *threads, size_t count) {
    capture *c = context;
    for (const usp_held_thread *held = threads; held < threads + count; held++) {
        if (held->hold == USP_HOLD_GONE)
            continue;
        usp_saved_thread thread = {.view.id = held->id};
        if ((held->hold == USP_HOLD_STOPPED &&
             read_stopped_registers(c->snapshot, held->id, &thread)) ||
            (held->hold == USP_HOLD_BLOCKED &&
             read_blocked_registers(c, held->id, &thread.registers))) {
            c->reader = held->id;
            copy_stack(c, usp_saved_thread_sp(&thread), RED_ZONE_SIZE, FIRST_PART_OF_STACK);
        } else {
            thread.absence = "it could not be stopped";
        }
        usp_snapshot_add_thread(c->snapshot, &thread);
    }
    for (size_t i = 0; i < c->other_stacks->count; i++)
        copy_stack(c, c->other_stacks->items[i], STACK_SLACK, LARGEST_STACK);
}

static void name_threads(capture *c) {
    for (size_t i = 0; i < c->snapshot->threads.count; i++) {
        usp_snapshot_thread *thread = &c->snapshot->threads.items[i].view;
        usp_bytes line = read_thread_file(c, (uint32_t)thread->id, "comm");
        if (line.size)
            thread->name =
                usp_snapshot_copy_text(c->snapshot, usp_bytes_clip(line, 0, line.size - 1));
    }
}

usp_status usp_process_capture(usp_snapshot *snapshot, uint32_t pid,
                               const usp_addresses *other_stacks, usp_error *err) {
    capture c = {.snapshot = snapshot, .other_stacks = other_stacks};
    snapshot->pid = pid;
    usp_status status = read_layout(&c, pid, err);
    if (status == USP_OK)
        status = usp_process_pause(snapshot->allocator, pid, copy_threads, &c, err);
    if (status == USP_OK)
        name_threads(&c);
    usp_vector_deinit(snapshot->allocator, &c.text);
    usp_vector_deinit(snapshot->allocator, &c.mappings);
    return status;
}
