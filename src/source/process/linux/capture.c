#include "source/process/capture.h"

#include "base/sorted.h"
#include "format/elf/core.h"
#include "os/thread.h"
#include "runtime/table.h"
#include "source/process/linux/pause.h"
#include "source/process/linux/registers.h"
#include "source/process/live.h"
#include "source/process/mapper.h"

#include <errno.h>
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
};

typedef struct range {
    uint64_t start, end;
} range;

typedef struct capture {
    usp_snapshot *snapshot;
    const usp_capture_wishes *wishes;
    uint32_t reader; /* a thread through which the process can be read; the first may have ended */
    usp_buffer text;
    usp_buffer auxv; /* from before the mappings were read; an exec changes it */
    bool is_whole;   /* the process lasted until all was copied */
    USP_VECTOR(range) mappings;
    USP_VECTOR(range) wanted; /* what is to be copied */
} capture;

/* Empty if it cannot be read. Lasts until the next call. */
static usp_bytes read_thread_file(capture *c, uint32_t id, const char *name) {
    usp_status status = usp_live_read_file(c->snapshot->allocator, id, name, &c->text, NULL);
    c->snapshot->is_out_of_memory |= status == USP_E_MEMORY;
    return status == USP_OK ? usp_buffer_bytes(&c->text) : (usp_bytes){0};
}

/* Leaves the maps in `text`, which stays empty if the thread has ended. */
static usp_status try_reader(capture *c, uint32_t id, usp_error *err) {
    const usp_allocator *allocator = c->snapshot->allocator;
    c->reader = id;
    usp_error failure;
    usp_status status = usp_live_read_file(allocator, id, "auxv", &c->auxv, &failure);
    if (status == USP_OK)
        status = usp_live_read_file(allocator, id, "maps", &c->text, &failure);
    if (status == USP_OK)
        return USP_OK;
    c->text.count = 0;
    if (status == USP_E_MISSING || failure.system_error == ESRCH)
        return USP_OK;
    if (err)
        *err = failure;
    return status;
}

static usp_status find_reader(capture *c, uint32_t pid, usp_error *err) {
    const usp_allocator *allocator = c->snapshot->allocator;
    usp_thread_ids ids = {0};
    usp_status status = usp_live_list_threads(allocator, pid, &ids, err);
    for (size_t i = 0; i < ids.count && status == USP_OK && c->text.count == 0; i++)
        status = try_reader(c, ids.items[i], err);
    usp_vector_deinit(allocator, &ids);
    if (status == USP_OK && c->text.count == 0)
        return usp_fail(err, USP_E_MISSING, "has ended, or is a thread of the kernel");
    return status;
}

static usp_status set_system(usp_snapshot *snapshot, bool is_64_bit, usp_error *err) {
    usp_kernel kernel;
    usp_live_describe_kernel(snapshot->allocator, &kernel);
    usp_cpu cpu = usp_process_cpu(kernel.cpu, is_64_bit);
    USP_TRY(usp_snapshot_set_target(snapshot, USP_OS_LINUX, cpu, err));
    snapshot->system.os_version = usp_snapshot_format(snapshot, "%s", kernel.release);
    long cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
    snapshot->system.cpu_count = cpu_count > 0 ? (uint32_t)cpu_count : 0;
    return USP_OK;
}

static void list_modules(usp_snapshot *snapshot) {
    const usp_mapping *mapping = NULL;
    while ((mapping = usp_address_space_next_mapping(snapshot->space, mapping))) {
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

static usp_bytes keep_file(usp_snapshot *snapshot, const usp_buffer *contents) {
    uint8_t *copy = contents->count ? usp_snapshot_alloc(snapshot, contents->count) : NULL;
    return copy ? (usp_bytes){memcpy(copy, contents->items, contents->count), contents->count}
                : (usp_bytes){0};
}

static usp_status read_layout(capture *c, uint32_t pid, usp_error *err) {
    usp_snapshot *snapshot = c->snapshot;
    USP_TRY(find_reader(c, pid, err));
    snapshot->details.linux_maps = keep_file(snapshot, &c->text);
    snapshot->details.linux_auxv = keep_file(snapshot, &c->auxv);
    usp_process_mapping mapping = {0};
    for (usp_bytes maps = usp_buffer_bytes(&c->text); usp_maps_next(&maps, &mapping);)
        if (!usp_vector_push(snapshot->allocator, &c->mappings,
                             (range){mapping.start, mapping.start + mapping.size}))
            return usp_fail_memory(err);
    USP_TRY(set_system(snapshot, mapping.start > UINT32_MAX, err));

    usp_jit_options options = {.pid = pid, .is_live = true, .has_monotonic_times = true};
    snapshot->jit = usp_jit_create(snapshot->context, &options);
    if (!snapshot->jit)
        return usp_fail_memory(err);
    usp_mapper mapper;
    usp_mapper_init(&mapper, snapshot->context);
    usp_status status = usp_mapper_add_listed(&mapper, snapshot->space, snapshot->jit, c->reader,
                                              usp_buffer_bytes(&c->text), err);
    usp_mapper_deinit(&mapper);
    USP_TRY(status);
    list_modules(snapshot);
    usp_bytes auxv = usp_buffer_bytes(&c->auxv);
    usp_snapshot_set_executable(
        snapshot, usp_core_auxv_value(auxv, usp_arch_of(snapshot->system.cpu), USP_AT_ENTRY));
    return USP_OK;
}

/* The mappings were read a moment ago, so a new thread's stack may be in none of them. */
static void want_stack(capture *c, uint64_t sp, uint64_t below, uint64_t part) {
    range wanted = {sp, sp + usp_min(part, UINT64_MAX - sp)};
    size_t count = usp_vector_count_up_to(&c->mappings, sp);
    if (count > 0 && sp < c->mappings.items[count - 1].end) {
        range mapping = c->mappings.items[count - 1];
        wanted.start -= usp_min(below, sp - mapping.start);
        if (mapping.end - sp <= LARGEST_STACK)
            wanted.end = mapping.end;
    }
    c->snapshot->is_out_of_memory |= !usp_vector_push(c->snapshot->allocator, &c->wanted, wanted);
}

/* Returns where the copy ends, which is short of the range's end at a page that cannot be read. */
static uint64_t copy_range(capture *c, range wanted) {
    size_t size = (size_t)(wanted.end - wanted.start);
    struct iovec local = {usp_snapshot_alloc(c->snapshot, size), size};
    struct iovec remote = {(void *)(uintptr_t)wanted.start, size};
    ssize_t copied =
        local.iov_base ? process_vm_readv((pid_t)c->reader, &local, 1, &remote, 1, 0) : 0;
    if (copied <= 0)
        return wanted.start;
    usp_snapshot_add_region(c->snapshot, wanted.start, (usp_bytes){local.iov_base, (size_t)copied});
    return wanted.start + (uint64_t)copied;
}

/* Stacks with no guard pages between them are one mapping, which is copied only once. */
static void copy_stacks(capture *c) {
    c->snapshot->is_out_of_memory |= !usp_vector_sort(c->snapshot->allocator, &c->wanted);
    uint64_t copied_up_to = 0;
    for (size_t i = 0; i < c->wanted.count; i++) {
        range rest = {usp_max(c->wanted.items[i].start, copied_up_to), c->wanted.items[i].end};
        if (rest.start < rest.end)
            copied_up_to = copy_range(c, rest);
    }
}

static bool read_stopped_registers(usp_snapshot *snapshot, uint32_t id, usp_saved_thread *thread) {
    uint64_t mask = 0;
    if (snapshot->system.cpu == USP_CPU_AARCH64 && usp_read_pointer_auth_mask(id, &mask))
        usp_address_space_set_pointer_auth_mask(snapshot->space, mask);
    uint32_t flags = 0;
    if (!usp_read_stopped_registers(id, &thread->registers, &flags))
        return false;
    usp_saved_thread_set_flags(thread, flags);
    return true;
}

static bool read_blocked_registers(capture *c, uint32_t id, usp_registers *registers) {
    return usp_parse_blocked_registers(read_thread_file(c, id, "syscall"), c->snapshot->system.cpu,
                                       registers);
}

/* A process that has lost its memory shows no auxiliary vector. */
static bool runs_same_program(capture *c) {
    usp_bytes now = read_thread_file(c, c->reader, "auxv");
    return now.size == c->auxv.count && now.size &&
           usp_bytes_start_with(now, c->auxv.items, now.size);
}

static void copy_threads(void *context, const usp_held_thread *threads, size_t count) {
    capture *c = context;
    c->snapshot->jit_time = usp_monotonic_ns();
    c->snapshot->facts.time = usp_calendar_ns() / USP_NS_PER_SECOND;
    for (const usp_held_thread *held = threads; held < threads + count; held++) {
        if (held->hold == USP_HOLD_GONE)
            continue;
        usp_saved_thread thread = {.view.id = held->id};
        if ((held->hold == USP_HOLD_STOPPED &&
             read_stopped_registers(c->snapshot, held->id, &thread)) ||
            (held->hold == USP_HOLD_BLOCKED &&
             read_blocked_registers(c, held->id, &thread.registers))) {
            c->reader = held->id;
            want_stack(c, usp_saved_thread_sp(&thread), RED_ZONE_SIZE, FIRST_PART_OF_STACK);
        } else {
            thread.absence = "it could not be stopped";
            c->is_whole &= held->hold != USP_HOLD_STOPPED; /* only a kill ends a stop */
        }
        usp_snapshot_add_thread(c->snapshot, &thread);
    }
    for (size_t i = 0; i < c->wishes->other_stacks.count; i++)
        want_stack(c, c->wishes->other_stacks.items[i], STACK_SLACK, LARGEST_STACK);
    copy_stacks(c);
    if (c->wishes->while_stopped)
        c->wishes->while_stopped(c->snapshot, c->reader);
    c->is_whole &= c->snapshot->threads.count > 0 && runs_same_program(c);
}

/* Under a loader such as Wine, the loaded program is the executable, and its name is that of some
 * threads. */
static void name_after_loaded_program(usp_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        uint64_t address = snapshot->modules.items[i].address;
        usp_module *program = usp_mapper_image_at(snapshot->space, address);
        const usp_loader *loader = program ? usp_find_loader_of_program(program) : NULL;
        if (!loader)
            continue;
        usp_snapshot_set_executable(snapshot, address);
        const char *name = usp_module_name(program);
        for (size_t t = 0; t < snapshot->threads.count; t++) {
            usp_snapshot_thread *thread = &snapshot->threads.items[t].view;
            if (thread->name && loader->is_named_after(thread->name, name))
                thread->name = name;
        }
        return;
    }
}

static void name_threads(capture *c) {
    for (size_t i = 0; i < c->snapshot->threads.count; i++) {
        usp_snapshot_thread *thread = &c->snapshot->threads.items[i].view;
        usp_bytes line = read_thread_file(c, (uint32_t)thread->id, "comm");
        if (line.size)
            thread->name =
                usp_snapshot_copy_text(c->snapshot, usp_bytes_clip(line, 0, line.size - 1));
    }
    name_after_loaded_program(c->snapshot);
}

usp_status usp_process_capture(usp_snapshot *snapshot, uint32_t pid,
                               const usp_capture_wishes *wishes, usp_error *err) {
    capture c = {.snapshot = snapshot, .wishes = wishes, .is_whole = true};
    snapshot->pid = pid;
    usp_status status = read_layout(&c, pid, err);
    if (status == USP_OK)
        status = usp_process_pause(snapshot->allocator, pid, snapshot->system.cpu, copy_threads, &c,
                                   err);
    if (status == USP_OK && !c.is_whole && !snapshot->is_out_of_memory)
        status =
            usp_fail(err, USP_E_MISMATCH, "ended or started another program while it was read");
    if (status == USP_OK) {
        name_threads(&c);
        usp_snapshot_read_jit(snapshot);
    }
    usp_vector_deinit(snapshot->allocator, &c.auxv);
    usp_vector_deinit(snapshot->allocator, &c.text);
    usp_vector_deinit(snapshot->allocator, &c.mappings);
    usp_vector_deinit(snapshot->allocator, &c.wanted);
    return status;
}
