#include "crash/windows/dump.h"

#include "crash/windows/native.h"
#include "crash/windows/threads.h"
#include "format/minidump/writer.h"
#include "machine/memory.h"
#include "self/cpu.h"
#include "self/rules.h"
#include "self/windows/image.h"
#include "self/windows/loader.h"

enum {
    /* The usual stacks are smaller, so the dump of an overflow reaches the root. */
    MAX_CRASHED_STACK_SIZE = 16 << 20,
    MAX_OTHER_STACK_SIZE = 1 << 20,
    MIN_STACK_SIZE = 8 << 10,

    CODE_RADIUS = 128,
    PARAMETER_SIZE = 256,
    FOLLOWED_WORDS = 8,
    MAX_RANGES = 1 + USP_MINIDUMP_MAX_PARAMETERS * (1 + FOLLOWED_WORDS),
};

typedef struct range {
    uint64_t start, end;
} range;

typedef struct dumper {
    const usp_windows_crash *crash;
    uint64_t stack_share; /* for the crashed thread, and as much again for all others */
    range crashed_stack;
    size_t range_count;
    range ranges[MAX_RANGES]; /* further memory, in order of their starts */
} dumper;

static usp_minidump_writer writer;
static usp_thread_list threads;

static uint32_t count_modules(void) {
    uint32_t count = 0;
    for (usp_loader_entry entry = {0}; usp_loader_next(&entry);)
        count++;
    return count;
}

static void begin(const usp_windows_crash *crash, usp_dump_file *file) {
    OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
    usp_native.get_version(&version);
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    usp_minidump_process process = {
        .os = USP_OS_WINDOWS,
        .cpu = USP_OWN_ARCH.cpu,
        .id = GetCurrentProcessId(),
        .time = crash->time,
        .cpu_count = system.dwNumberOfProcessors,
        .os_version = {version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber},
        .max_threads = (uint32_t)threads.count + 1,
        .max_modules = count_modules(),
        .max_ranges = (uint32_t)threads.count + MAX_RANGES,
        .max_annotations = (uint32_t)crash->annotations.count,
    };
    usp_minidump_begin(&writer, &process, usp_dump_file_write, file);
}

static usp_minidump_cpu_state state_of(const CONTEXT *context) {
    return (usp_minidump_cpu_state){.context = {(const uint8_t *)context, sizeof *context}};
}

/* Returns the part of the thread's stack that is saved. Without a context there is no walk
 * either. */
static range add_thread(const usp_listed_thread *listed, const CONTEXT *context,
                        const usp_own_walk *walk, uint64_t stack_limit) {
    char name[USP_THREAD_NAME_SIZE];
    usp_thread_read_name(listed, name);
    usp_minidump_new_thread thread = {.id = listed->id,
                                      .name = usp_bytes_of_string(name),
                                      .environment_block = listed->environment_block};
    if (context) {
        uintptr_t sp = (uintptr_t)walk->registers->values[USP_OWN_ARCH.sp];
        thread.state = state_of(context);
        thread.stack_address = sp;
        thread.stack_size = usp_min(usp_max(usp_own_stack_around(sp).high, sp) - sp,
                                    usp_max(stack_limit, MIN_STACK_SIZE));
        thread.frames = walk->frames;
        thread.frame_count = walk->count;
        thread.reaches_root = walk->end == USP_END_ROOT;
    }
    usp_minidump_add_thread(&writer, &thread, &usp_own_memory);
    return (range){thread.stack_address, thread.stack_address + thread.stack_size};
}

static void add_crashed_thread(dumper *d) {
    const usp_windows_crash *crash = d->crash;
    const usp_listed_thread *thread = &(usp_listed_thread){.id = crash->exception.thread_id};
    for (size_t i = 0; i < threads.count; i++)
        if (threads.items[i].id == crash->exception.thread_id)
            thread = &threads.items[i];
    d->crashed_stack = add_thread(thread, &crash->context, &crash->walk,
                                  usp_min(d->stack_share, MAX_CRASHED_STACK_SIZE));
    usp_memory copy = {.window_address = thread->environment_block,
                       .window = crash->environment_block,
                       .window_size = sizeof crash->environment_block};
    if (thread->environment_block)
        usp_minidump_add_memory(&writer, &copy, copy.window_address, copy.window_size);
}

static void add_other_thread(const dumper *d, const usp_listed_thread *thread) {
    CONTEXT context = {.ContextFlags = CONTEXT_FULL};
    usp_registers registers;
    usp_frame frames[USP_MINIDUMP_MAX_FRAMES];
    usp_own_walk walk = {&registers, USP_START_INTERRUPTED, frames, sizeof *frames,
                         .capacity = USP_COUNT_OF(frames)};
    bool has_context = thread->is_suspended && GetThreadContext(thread->handle, &context) &&
                       usp_own_context_read(&context, &registers);
    if (has_context)
        usp_own_walk_run(&walk);
    add_thread(thread, has_context ? &context : NULL, &walk,
               usp_min(d->stack_share / threads.count, MAX_OTHER_STACK_SIZE));
    usp_minidump_add_memory(&writer, &usp_own_memory, thread->environment_block,
                            USP_SAVED_ENVIRONMENT_SIZE);
}

static void add_modules(void) {
    for (usp_loader_entry entry = {0}; usp_loader_next(&entry);) {
        usp_image image;
        if (!usp_image_find(entry.start, &image))
            continue;
        char path[USP_PATH_SIZE];
        usp_loader_read_path(&entry, path);
        usp_minidump_new_module module = {.address = image.start,
                                          .size = image.end - image.start,
                                          .path = usp_bytes_of_string(path),
                                          .timestamp = usp_image_file_header(&image)->TimeDateStamp,
                                          .codeview = usp_image_pdb_record(&image),
                                          .version_info = usp_image_version_info(&image)};
        usp_minidump_add_module(&writer, &module);
    }
    /* Wine's own dumps have this list, which tells readers that drive Z: is the host's root. */
    static const uint8_t empty_list[sizeof(uint32_t)] = {0};
    if (usp_native.is_wine)
        usp_minidump_add_stream(&writer, USP_MINIDUMP_WINE_MODULES,
                                (usp_bytes){empty_list, sizeof empty_list});
}

static void want_memory(dumper *d, uint64_t start, uint64_t size) {
    range wanted = {start, start + size};
    if (wanted.start < d->crashed_stack.end && wanted.end > d->crashed_stack.start)
        return;
    size_t place = d->range_count++;
    for (; place > 0 && d->ranges[place - 1].start > start; place--)
        d->ranges[place] = d->ranges[place - 1];
    d->ranges[place] = wanted;
}

/* A program's own exceptions point to their details: a thrown object and its message, or the names
 * that a delay-loaded import lacks. The parameters of a bad access are of no use. */
static void want_parameters(dumper *d) {
    const usp_minidump_exception *exception = &d->crash->exception;
    if (exception->code == USP_STATUS_ACCESS_VIOLATION ||
        exception->code == USP_STATUS_IN_PAGE_ERROR)
        return;
    for (size_t i = 0; i < exception->parameter_count; i++) {
        uintptr_t words[FOLLOWED_WORDS];
        if (!usp_memory_read(&usp_own_memory, exception->parameters[i], words, sizeof words))
            continue;
        want_memory(d, exception->parameters[i], PARAMETER_SIZE);
        for (size_t j = 0; j < FOLLOWED_WORDS; j++)
            want_memory(d, words[j], PARAMETER_SIZE);
    }
}

static void add_further_memory(dumper *d) {
    uint64_t pc = d->crash->registers.values[USP_OWN_ARCH.pc];
    want_memory(d, pc - usp_min(pc, CODE_RADIUS), (uint64_t)2 * CODE_RADIUS);
    want_parameters(d);
    for (size_t i = 0; i < d->range_count;) {
        range merged = d->ranges[i];
        while (++i < d->range_count && d->ranges[i].start <= merged.end)
            merged.end = usp_max(merged.end, d->ranges[i].end);
        usp_minidump_add_memory(&writer, &usp_own_memory, merged.start, merged.end - merged.start);
    }
}

static bool write_contents(const usp_windows_crash *crash, usp_dump_file *file) {
    dumper d = {.crash = crash, .stack_share = file->settings->max_dump_bytes / 4};
    begin(crash, file);
    add_crashed_thread(&d);
    for (size_t i = 0; i < threads.count; i++)
        if (threads.items[i].id != crash->exception.thread_id)
            add_other_thread(&d, &threads.items[i]);
    add_modules();
    add_further_memory(&d);
    usp_minidump_cpu_state state = state_of(&crash->context);
    usp_minidump_add_exception(&writer, &crash->exception, &state);
    for (size_t i = 0; i < crash->annotations.count; i++)
        usp_minidump_add_annotation(&writer, usp_bytes_of_string(crash->annotations.items[i].key),
                                    usp_bytes_of_string(crash->annotations.items[i].value));
    return usp_minidump_finish(&writer);
}

void usp_dump_write(const usp_windows_crash *crash, bool (*is_wanted)(DWORD thread),
                    usp_dump_file *file) {
    static char program[USP_PATH_SIZE];
    usp_loader_entry executable = {0};
    if (usp_loader_next(&executable))
        usp_loader_read_path(&executable, program);
    file->program = program;
    file->time = crash->time;
    if (!usp_dump_file_create(file))
        return;
    usp_threads_suspend(&threads, crash->exception.thread_id, is_wanted);
    bool is_whole = write_contents(crash, file);
    usp_threads_release(&threads);
    usp_dump_file_close(file, is_whole);
}

void usp_dump_abandon(void) {
    usp_threads_resume(&threads);
}
