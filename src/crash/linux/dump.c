#include "crash/linux/dump.h"

#include "crash/linux/dump_file.h"
#include "crash/linux/dump_modules.h"
#include "crash/linux/dump_threads.h"
#include "crash/linux/threads.h"
#include "self/cpu.h"
#include "self/linux/calls.h"
#include "self/linux/context.h"
#include "self/linux/maps.h"
#include "self/rules.h"

#include <sys/utsname.h>

enum {
    CODE_AROUND_PC = 128,
    RANGES_BESIDES_STACKS = 2, /* that code, and the vDSO */
    MAX_CPUS = 8192,
};

static usp_minidump_writer writer;
static usp_dump_file file;

static uint32_t count_cpus(void) {
    uint8_t usable[MAX_CPUS / 8] = {0};
    USP_CALL(SYS_sched_getaffinity, 0, sizeof usable, (long)usable);
    uint32_t count = 0;
    for (size_t i = 0; i < sizeof usable; i++)
        count += (uint32_t)__builtin_popcount(usable[i]);
    return count;
}

static void add_system_name(usp_safe_text *text) {
    struct utsname system = {0};
    USP_CALL(SYS_uname, (long)&system);
    const char *words[] = {system.release, system.version, system.machine};
    usp_safe_add(text, "Linux");
    for (size_t i = 0; i < USP_COUNT_OF(words); i++) {
        usp_safe_add(text, " ");
        usp_safe_add(text, words[i]);
    }
}

static void begin(uint64_t time, size_t thread_count, size_t annotation_count) {
    char system_name[sizeof(struct utsname)];
    usp_safe_text system = USP_SAFE_TEXT_IN(system_name);
    add_system_name(&system);
    usp_minidump_process process = {
        .os = USP_OS_LINUX,
        .cpu = USP_OWN_ARCH.cpu,
        .id = (uint32_t)usp_call_process_id(),
        .time = time,
        .cpu_count = count_cpus(),
        .os_text = usp_safe_text_bytes(&system),
        .max_threads = (uint32_t)thread_count,
        .max_modules = usp_own_dump_count_modules(),
        .max_ranges = (uint32_t)thread_count * USP_MAX_FURTHER_STACKS + RANGES_BESIDES_STACKS,
        .max_annotations = (uint32_t)annotation_count,
    };
    usp_minidump_begin(&writer, &process, usp_dump_file_write, &file);
}

static void add_cause(const usp_own_crash *crash) {
    const siginfo_t *info = crash->info;
    usp_minidump_exception exception = {.thread_id = (uint32_t)usp_call_thread_id(),
                                        .code = (uint32_t)info->si_signo,
                                        .flags = (uint32_t)info->si_code};
    if (usp_crash_has_sender(crash)) {
        exception.parameters[exception.parameter_count++] = (uint32_t)info->si_pid;
        exception.parameters[exception.parameter_count++] = info->si_uid;
    } else {
        exception.address = (uintptr_t)info->si_addr;
    }
    if (info->si_signo == SIGSYS && !usp_crash_has_sender(crash)) {
        exception.parameters[exception.parameter_count++] = (uint32_t)info->si_syscall;
        exception.parameters[exception.parameter_count++] = info->si_arch;
    }
    usp_registers registers;
    usp_own_context_read(crash->context, &registers);
    usp_minidump_cpu_state state = {&registers, .flags = usp_own_context_flags(crash->context)};
    usp_minidump_add_exception(&writer, &exception, &state);

    uint64_t pc = registers.values[USP_OWN_ARCH.pc];
    usp_minidump_add_memory(&writer, &usp_own_memory, pc - usp_min(pc, CODE_AROUND_PC),
                            2 * (uint64_t)CODE_AROUND_PC);
}

static void add_text_stream(uint32_t type, usp_own_lines *reader) {
    for (usp_bytes line; usp_own_lines_next(reader, &line);)
        usp_minidump_add_stream(&writer, type, (usp_bytes){line.data, line.size + 1});
    usp_own_lines_close(reader);
}

/* The environment and the command line are left out, since they often hold secrets. */
static void add_process_files(void) {
    usp_own_lines reader;
    if (usp_own_maps_open(&reader))
        add_text_stream(USP_MINIDUMP_LINUX_MAPS, &reader);
    if (usp_own_lines_open(&reader, "/proc/self/status"))
        add_text_stream(USP_MINIDUMP_LINUX_STATUS, &reader);
}

static bool write_contents(const usp_own_crash *crash, const usp_annotation_copy *annotations,
                           uint64_t time) {
    size_t thread_count = usp_threads_stop(crash);
    begin(time, thread_count, annotations->count);
    usp_own_dump_add_threads(&writer, thread_count, file.settings->max_dump_bytes);
    add_cause(crash);
    usp_own_dump_add_modules(&writer);
    add_process_files();
    for (size_t i = 0; i < annotations->count; i++)
        usp_minidump_add_annotation(&writer, usp_bytes_of_string(annotations->items[i].key),
                                    usp_bytes_of_string(annotations->items[i].value));
    if (!crash->is_fatal)
        usp_threads_release();
    return usp_minidump_finish(&writer);
}

void usp_dump_crash(const usp_own_crash *crash, const usp_annotation_copy *annotations,
                    uint64_t time, usp_safe_text *remark) {
    static long dying_process;
    const usp_crash_settings *settings = usp_crash_current_settings();
    long process = usp_call_process_id();
    if (!settings->dump_folder[0] || (dying_process && dying_process == process))
        return;
    dying_process = crash->is_fatal ? process : 0;
    bool is_whole = usp_dump_file_create(&file, settings, time, crash->is_fatal) &&
                    write_contents(crash, annotations, time);
    usp_dump_file_finish(&file, is_whole, remark);
}
