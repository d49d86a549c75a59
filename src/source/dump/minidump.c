/* Fills a snapshot from a minidump. A damaged stream or entry is skipped with a warning. */
#include "source/dump/dump.h"

#include "base/text.h"
#include "format/elf/core.h"
#include "format/minidump/context.h"

#include <inttypes.h>

enum { MAX_STRING_SIZE = 256 };

const char *usp_dump_keep_string(usp_snapshot *snapshot, usp_bytes string) {
    char text[MAX_STRING_SIZE];
    usp_minidump_decode_string(string, text, sizeof text);
    return usp_snapshot_copy_text(snapshot, usp_bytes_of_string(text));
}

void usp_dump_check_list(usp_snapshot *snapshot, const usp_minidump_list *list) {
    usp_error err;
    if (usp_cursor_check(&list->entries, &err) != USP_OK)
        usp_snapshot_warn_of(snapshot, &err);
}

uint64_t usp_dump_auxv(const usp_snapshot *snapshot, const usp_minidump *dump, uint64_t tag) {
    usp_cursor auxv;
    usp_minidump_stream(dump, USP_MINIDUMP_LINUX_AUXV, &auxv);
    return usp_core_auxv_value(usp_cursor_bytes(&auxv, auxv.size),
                               usp_arch_of(snapshot->system.cpu), tag);
}

static const char *describe_os_version(usp_snapshot *snapshot, const usp_minidump_system *system) {
    const uint32_t *version = system->version;
    const char *rest = usp_dump_keep_string(snapshot, system->service_pack);
    /* LLDB leaves the numbers uninitialised. */
    if (version[0] > UINT8_MAX || version[1] > UINT8_MAX)
        return NULL;
    /* Breakpad leaves the numbers at 0, and gives all of uname's words. */
    if (!version[0] && !version[1] && !version[2] && usp_starts_with(rest, "Linux ")) {
        const char *release = strchr(rest, ' ') + 1;
        const char *machine = strrchr(rest, ' ');
        int length = machine > release ? (int)(machine - release) : (int)strlen(release);
        return usp_snapshot_format(snapshot, "%.*s", length, release);
    }
    return usp_snapshot_format(snapshot, "%" PRIu32 ".%" PRIu32 ".%" PRIu32 "%s%s", version[0],
                               version[1], version[2], rest[0] ? " " : "", rest);
}

static const char *describe_cpu(usp_snapshot *snapshot, const usp_minidump_system *system) {
    if ((system->cpu != USP_CPU_X86 && system->cpu != USP_CPU_X86_64) || system->cpu_level == 0)
        return NULL;
    const char *vendor = usp_snapshot_copy_text(snapshot, system->cpu_vendor);
    return usp_snapshot_format(snapshot, "%s%sfamily %d model %d stepping %d", vendor,
                               vendor[0] ? " " : "", system->cpu_level, system->cpu_revision >> 8,
                               system->cpu_revision & UINT8_MAX);
}

static usp_cpu cpu_of_first_thread(const usp_minidump *dump) {
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_THREADS);
    usp_minidump_thread thread;
    return usp_minidump_next_thread(&list, &thread) ? usp_minidump_context_cpu(thread.context)
                                                    : USP_CPU_UNKNOWN;
}

static usp_status set_system(usp_snapshot *snapshot, const usp_minidump *dump, usp_error *err) {
    usp_minidump_system system;
    usp_error problem;
    if (usp_minidump_read_system(dump, &system, &problem) != USP_OK) {
        usp_cpu cpu = cpu_of_first_thread(dump);
        if (cpu == USP_CPU_UNKNOWN && snapshot->facts.truncation)
            return usp_fail(err, USP_E_MALFORMED,
                            "the minidump is cut short before it says which CPU it is for");
        if (cpu == USP_CPU_UNKNOWN)
            return usp_fail_at(err, USP_E_MALFORMED, problem.where, problem.offset, problem.why);
        usp_snapshot_warn_of(snapshot, &problem);
        return usp_snapshot_set_target(snapshot, USP_OS_UNKNOWN, cpu, err);
    }
    USP_TRY(usp_snapshot_set_target(snapshot, system.os, system.cpu, err));
    if (system.is_ios)
        snapshot->system.os_name = "iOS";
    snapshot->system.os_version = describe_os_version(snapshot, &system);
    snapshot->system.cpu_description = describe_cpu(snapshot, &system);
    snapshot->system.cpu_count = system.cpu_count;
    return USP_OK;
}

static void add_memory_list(usp_snapshot *snapshot, const usp_minidump *dump,
                            usp_minidump_stream_type type) {
    usp_minidump_list list = usp_minidump_list_of(dump, type);
    for (usp_minidump_range range; usp_minidump_next_range(&list, &range);)
        usp_snapshot_add_region(snapshot, range.address, range.bytes);
    usp_dump_check_list(snapshot, &list);
}

/* Stacks go in with the rest, since a thread's sp may be in a region other than its own. */
static void add_memory(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_minidump_list threads = usp_minidump_list_of(dump, USP_MINIDUMP_THREADS);
    for (usp_minidump_thread thread; usp_minidump_next_thread(&threads, &thread);)
        usp_snapshot_add_region(snapshot, thread.stack.address, thread.stack.bytes);
    add_memory_list(snapshot, dump, USP_MINIDUMP_MEMORY);
    add_memory_list(snapshot, dump, USP_MINIDUMP_MEMORY_64);
    usp_snapshot_index_regions(snapshot);
}

static usp_status load(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err) {
    usp_minidump dump;
    USP_TRY(usp_minidump_init(&dump, input->bytes, err));
    usp_snapshot_check_size(snapshot, "minidump", input->bytes.size,
                            usp_minidump_needed_size(&dump),
                            "its writing or its upload was probably interrupted");
    USP_TRY(set_system(snapshot, &dump, err));
    add_memory(snapshot, &dump);
    usp_dump_maps maps = usp_dump_read_maps(snapshot, &dump);
    usp_dump_maps_add_code(&maps, snapshot);
    usp_dump_add_modules(snapshot, &dump, &maps);
    usp_dump_add_threads(snapshot, &dump);
    usp_dump_add_facts(snapshot, &dump, &maps);
    usp_dump_maps_mark_data(&maps, snapshot);
    usp_dump_add_details(snapshot, &dump, &maps);

    uint32_t pid = 0;
    if (usp_minidump_process_id(&dump, &pid))
        snapshot->pid = pid;
    usp_dump_add_runtimes(snapshot, &dump, &maps);
    usp_vector_deinit(snapshot->allocator, &maps);
    usp_bytes assertion;
    if (usp_minidump_assertion(&dump, &assertion))
        snapshot->assertion = usp_dump_keep_string(snapshot, assertion);
    return USP_OK;
}

const usp_snapshot_loader usp_snapshot_minidump = {usp_minidump_recognise, load};
