/* A minidump's threads, and which of them crashed and why. */
#include "source/dump/dump.h"

#include "base/map.h"
#include "format/minidump/context.h"
#include "machine/memory.h"
#include "source/reason.h"

#include <inttypes.h>

/* WOW64 keeps a thread's 32-bit registers in a block that its second TLS slot points to. */
enum {
    TEB_WOW64_SLOT = 0x1488,
    WOW64_BLOCK_HEADER_SIZE = 4,
    X86_CONTEXT_SIZE = 204, /* up to its last register */
};

enum {
    TEB_LAST_ERROR_WORD = 13,
    TEB_WOW64_DISTANCE = 0x2000, /* from a thread's 64-bit block to its 32-bit one */
};

static const char no_registers[] = "no registers were saved";

bool usp_dump_set_context(usp_saved_thread *thread, usp_bytes context, usp_cpu cpu) {
    usp_registers registers;
    uint32_t flags = 0;
    if (!usp_minidump_read_context(context, cpu, &registers, &flags))
        return false;
    thread->absence = NULL;
    thread->registers = registers;
    usp_saved_thread_set_flags(thread, flags);
    return true;
}

/* Whether a 64-bit tool has dumped a 32-bit process. */
static bool is_wow64(const usp_snapshot *snapshot) {
    if (snapshot->system.os != USP_OS_WINDOWS || snapshot->system.cpu != USP_CPU_X86_64)
        return false;
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        const char *name = usp_module_name(snapshot->modules.items[i].module);
        if (strcmp(name, "wow64.dll") == 0 || strcmp(name, "WOW64.DLL") == 0)
            return true;
    }
    return false;
}

/* Gives a WOW64 thread the 32-bit registers in `context`. False if the context is of 64-bit code,
 * as it is while the thread is in a system call. */
static bool set_32_bit_context(usp_saved_thread *thread, usp_bytes context) {
    static const uint8_t widened[] = {
        [USP_X86_EAX] = USP_X86_64_RAX, [USP_X86_ECX] = USP_X86_64_RCX,
        [USP_X86_EDX] = USP_X86_64_RDX, [USP_X86_EBX] = USP_X86_64_RBX,
        [USP_X86_ESP] = USP_X86_64_RSP, [USP_X86_EBP] = USP_X86_64_RBP,
        [USP_X86_ESI] = USP_X86_64_RSI, [USP_X86_EDI] = USP_X86_64_RDI,
        [USP_X86_EIP] = USP_X86_64_RIP,
    };
    if (usp_minidump_context_cpu(context) == USP_CPU_X86)
        return usp_dump_set_context(thread, context, USP_CPU_X86);
    if (!usp_minidump_context_is_32_bit(context) ||
        !usp_dump_set_context(thread, context, USP_CPU_X86_64))
        return false;
    usp_registers wide = thread->registers;
    thread->registers = (usp_registers){.cpu = USP_CPU_X86};
    for (unsigned i = 0; i < USP_COUNT_OF(widened); i++)
        if (usp_registers_has(&wide, widened[i]))
            usp_registers_set(&thread->registers, i, (uint32_t)wide.values[widened[i]]);
    return true;
}

/* Gives a WOW64 thread that was in a system call the 32-bit registers that it saved on entry. */
static bool set_suspended_context(usp_snapshot *snapshot, usp_saved_thread *thread,
                                  uint64_t environment_block) {
    usp_memory memory = usp_snapshot_memory(snapshot);
    uint64_t block = 0;
    uint8_t context[X86_CONTEXT_SIZE];
    return usp_memory_read_uint(&memory, environment_block + TEB_WOW64_SLOT, 8, &block) &&
           usp_memory_read(&memory, block + WOW64_BLOCK_HEADER_SIZE, context, sizeof context) &&
           set_32_bit_context(thread, (usp_bytes){context, sizeof context});
}

static const char *describe_last_error(usp_snapshot *snapshot, uint64_t block, bool has_wow64) {
    if (snapshot->system.os != USP_OS_WINDOWS || !block)
        return NULL;
    uint64_t address =
        has_wow64 ? block + TEB_WOW64_DISTANCE + TEB_LAST_ERROR_WORD * 4ULL
                  : block + TEB_LAST_ERROR_WORD * (uint64_t)usp_cpu_word_size(snapshot->system.cpu);
    usp_cursor c = usp_cursor_over("a thread's block", usp_snapshot_bytes_at(snapshot, address));
    uint32_t code = usp_cursor_u32(&c);
    return c.failure ? NULL : usp_windows_error_text(snapshot, code);
}

static void add_listed_threads(usp_snapshot *snapshot, const usp_minidump *dump, bool has_wow64) {
    size_t unrecovered_count = 0;
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_THREADS);
    for (usp_minidump_thread entry; usp_minidump_next_thread(&list, &entry);) {
        usp_saved_thread thread = {.view.id = entry.id, .absence = no_registers};
        if (has_wow64 && !set_32_bit_context(&thread, entry.context) &&
            !set_suspended_context(snapshot, &thread, entry.environment_block))
            unrecovered_count++;
        if (thread.absence)
            usp_dump_set_context(&thread, entry.context, snapshot->system.cpu);
        thread.last_error = describe_last_error(snapshot, entry.environment_block, has_wow64);
        usp_snapshot_add_thread(snapshot, &thread);
    }
    usp_dump_check_list(snapshot, &list);
    if (unrecovered_count)
        usp_snapshot_warn(snapshot,
                          "a 64-bit tool dumped this 32-bit process without the 32-bit registers "
                          "of %zu of its threads; dump all its memory, or use a 32-bit tool",
                          unrecovered_count);
}

static void add_names(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_map names = {.allocator = snapshot->allocator};
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_THREAD_NAMES);
    uint32_t id = 0;
    for (usp_bytes name; usp_minidump_next_thread_name(&list, &id, &name);) {
        usp_map_value *added = usp_map_insert(&names, id);
        if (added)
            added->pointer = (void *)usp_dump_keep_string(snapshot, name);
        snapshot->is_out_of_memory |= !added;
    }
    usp_dump_check_list(snapshot, &list);
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        usp_snapshot_thread *thread = &snapshot->threads.items[i].view;
        const usp_map_value *name = usp_map_find(&names, thread->id);
        thread->name = name ? name->pointer : NULL;
    }
    usp_map_deinit(&names);
}

static void add_recorded_walks(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_WALKS);
    usp_minidump_walk walk;
    bool has_walk = usp_minidump_next_walk(&list, &walk);
    for (size_t i = 0; i < snapshot->threads.count && has_walk; i++) {
        if (snapshot->threads.items[i].view.id == walk.thread_id) {
            snapshot->threads.items[i].recorded_walk = walk;
            has_walk = usp_minidump_next_walk(&list, &walk);
        }
    }
    usp_dump_check_list(snapshot, &list);
}

static size_t index_of_thread(const usp_snapshot *snapshot, uint32_t id) {
    for (size_t i = 0; i < snapshot->threads.count; i++)
        if (snapshot->threads.items[i].view.id == id)
            return i;
    return USP_NO_THREAD;
}

static void set_reason(usp_snapshot *snapshot, const usp_minidump_exception *exception) {
    usp_crash *crash = &snapshot->crash;
    crash->address = exception->address;
    switch (snapshot->system.os) {
    case USP_OS_WINDOWS:
        crash->reason = usp_windows_reason(snapshot, exception);
        crash->address = usp_windows_crash_address(exception);
        break;
    case USP_OS_MACOS:
        crash->reason = usp_macos_reason(snapshot, exception);
        break;
    case USP_OS_LINUX:
    case USP_OS_ANDROID:
        crash->reason = usp_linux_reason(snapshot, exception->code, exception->flags);
        break;
    default:
        crash->reason = usp_unknown_reason(snapshot, exception->code, exception->flags);
    }
    crash->address &= usp_arch_word_mask(usp_arch_of(snapshot->system.cpu));
}

/* The crashed thread's own context shows its handler; the exception's shows the crash. */
static void add_crash(usp_snapshot *snapshot, const usp_minidump *dump, bool has_wow64) {
    usp_minidump_exception exception;
    usp_error err;
    usp_status status = usp_minidump_read_exception(dump, &exception, &err);
    if (status != USP_OK) {
        if (status != USP_E_MISSING)
            usp_snapshot_warn_of(snapshot, &err);
        snapshot->facts.has_lost_exception =
            status != USP_E_MISSING || dump->directory_end > dump->bytes.size;
        return;
    }
    snapshot->has_crashed = snapshot->facts.has_exception = true;
    snapshot->facts.exception = exception;
    set_reason(snapshot, &exception);

    size_t index = index_of_thread(snapshot, exception.thread_id);
    if (index == USP_NO_THREAD) {
        usp_snapshot_warn(snapshot, "the crashed thread, %" PRIu32 ", is not in the thread list",
                          exception.thread_id);
        index = snapshot->crashed_thread = snapshot->threads.count;
        usp_snapshot_add_thread(
            snapshot, &(usp_saved_thread){.view.id = exception.thread_id, .absence = no_registers});
        if (snapshot->is_out_of_memory)
            return;
    }
    snapshot->crashed_thread = index;
    usp_saved_thread *thread = &snapshot->threads.items[index];
    if (!(has_wow64 && set_32_bit_context(thread, exception.context)) &&
        !usp_dump_set_context(thread, exception.context, snapshot->system.cpu))
        usp_snapshot_warn(snapshot, "the exception has no registers, so the crashed thread's "
                                    "stack may start in its handler");
}

/* The thread that wrote the dump changed its stack after its registers were saved. */
static void set_writer_aside(usp_snapshot *snapshot, const usp_minidump *dump) {
    uint32_t id = 0;
    size_t index =
        usp_minidump_writing_thread(dump, &id) ? index_of_thread(snapshot, id) : USP_NO_THREAD;
    if (index != USP_NO_THREAD && index != snapshot->crashed_thread)
        snapshot->threads.items[index].absence = "it wrote the dump";
}

void usp_dump_add_threads(usp_snapshot *snapshot, const usp_minidump *dump) {
    bool has_wow64 = is_wow64(snapshot);
    add_listed_threads(snapshot, dump, has_wow64);
    add_crash(snapshot, dump, has_wow64);
    set_writer_aside(snapshot, dump);
    add_names(snapshot, dump);
    add_recorded_walks(snapshot, dump);
    if (snapshot->threads.count == 0)
        usp_snapshot_warn(snapshot, "the dump lists no threads");
}
