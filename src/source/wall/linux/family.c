#include "source/wall/linux/family.h"

#include "os/thread.h"
#include "source/process/descendants.h"
#include "source/process/proc_text.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* A walk that stays in known code would not notice new mappings, such as a JIT's dump file. */
    MAPS_LIFETIME_NS = 100 * 1000 * 1000,
    /* An inspector attaches as soon as it runs. One that lives longer is something else. */
    LONGEST_INSPECTION_NS = 1000 * 1000 * 1000,
    PROC_PATH_SIZE = 64,
    LINKS_OF_A_FOLDER = 2, /* that has no folders in it */
};

/* Empty if the file cannot be read. Lasts until the next call. */
static usp_bytes read_file(usp_family *family, uint32_t tid, const char *name) {
    return usp_live_thread_text(family->allocator, tid, name, &family->text);
}

usp_member *usp_family_find(usp_family *family, uint32_t tid) {
    const usp_map_value *value = usp_map_find(&family->by_tid, tid);
    return value ? value->pointer : NULL;
}

static void destroy_process_if_empty(usp_family *family, usp_member_process *process) {
    if (process->thread_count > 0)
        return;
    usp_layout_deinit(&process->layout);
    usp_free(family->allocator, process);
}

static void destroy_member(usp_family *family, usp_member *member) {
    usp_thread_file_deinit(&member->call_file, &family->spare_descriptors);
    usp_thread_file_deinit(&member->schedule_file, &family->spare_descriptors);
    usp_switch_watch_end(&member->watch, family->allocator, &family->spare_descriptors);
    member->process->thread_count--;
    destroy_process_if_empty(family, member->process);
    usp_entries_release(member->standing.entries.items, member->standing.entries.count);
    usp_vector_deinit(family->allocator, &member->standing.entries);
    usp_free(family->allocator, member);
}

/* A thread that has gone already, or that we may not look at, is passed over. */
static usp_status add_thread(usp_family *family, usp_member_process *process, uint32_t tid,
                             usp_error *err) {
    usp_thread_key thread = {process->pid, tid};
    usp_thread_file call_file;
    if (!usp_thread_file_init(&call_file, thread, "syscall", &family->spare_descriptors))
        return USP_OK;
    usp_member *member = usp_alloc(family->allocator, 1, sizeof *member);
    usp_map_value *value = NULL;
    size_t count = family->members.count + family->dormant.count + 1;
    if (member && usp_vector_reserve(family->allocator, &family->members, count) &&
        usp_vector_reserve(family->allocator, &family->dormant, count))
        value = usp_map_insert(&family->by_tid, tid);
    if (!value) {
        usp_thread_file_deinit(&call_file, &family->spare_descriptors);
        usp_free(family->allocator, member);
        return usp_fail_memory(err);
    }
    *member = (usp_member){.process = process, .tid = tid, .call_file = call_file, .has_run = true};
    usp_thread_file_init(&member->schedule_file, thread, "schedstat", &family->spare_descriptors);
    value->pointer = family->members.items[family->members.count++] = member;
    process->thread_count++;
    return usp_processes_adopt_thread(family->processes, thread, err);
}

/* Listing takes time for each thread, but the folder's count of links gives their number at
 * once. */
static bool has_known_thread_count(const usp_member_process *process) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/task", process->pid);
    struct stat folder;
    return stat(path, &folder) == 0 && folder.st_nlink == LINKS_OF_A_FOLDER + process->thread_count;
}

/* The count of threads stays the same if one ends and another starts, so an end forces a
 * listing. */
static usp_status add_new_threads(usp_family *family, const usp_member *member, usp_error *err) {
    usp_member_process *process = member->process;
    if (process->is_listed || (!member->has_ended && has_known_thread_count(process)))
        return USP_OK;
    process->is_listed = true;
    if (usp_live_list_threads(family->allocator, process->pid, &family->threads, NULL) != USP_OK)
        return USP_OK;
    for (size_t i = 0; i < family->threads.count; i++)
        if (!usp_family_find(family, family->threads.items[i]))
            USP_TRY(add_thread(family, process, family->threads.items[i], err));
    return USP_OK;
}

static usp_status add_process(usp_family *family, uint32_t pid, usp_error *err) {
    usp_member_process *process = usp_alloc(family->allocator, 1, sizeof *process);
    if (!process)
        return usp_fail_memory(err);
    process->pid = pid;
    usp_layout_init(&process->layout, family->processes, pid);
    usp_status status = add_thread(family, process, pid, err);
    destroy_process_if_empty(family, process);
    return status;
}

/* An inspector is cloned so that its end sends no signal, which fork and spawn never do. */
static bool may_be_inspector(usp_family *family, uint32_t pid) {
    uint64_t exit_signal = 0;
    usp_bytes field = usp_stat_field(read_file(family, pid, "stat"), USP_STAT_EXIT_SIGNAL);
    return usp_parse_decimal(field, &exit_signal) && exit_signal == 0;
}

static bool list_children(usp_family *family, uint32_t tid) {
    family->children.count = 0;
    return usp_list_children(family->allocator, tid, &family->children);
}

/* `parent` is the thread's process, or NULL if that is our own. */
static usp_status add_children(usp_family *family, uint32_t tid, usp_member_process *parent,
                               usp_error *err) {
    if (!list_children(family, tid))
        return usp_fail_memory(err);
    for (size_t i = 0; i < family->children.count; i++) {
        uint32_t pid = family->children.items[i];
        if (usp_map_find(&family->by_tid, pid))
            continue;
        if (parent && may_be_inspector(family, pid)) {
            parent->inspector = pid;
            parent->inspector_time = usp_monotonic_ns();
        }
        USP_TRY(add_process(family, pid, err));
    }
    return USP_OK;
}

usp_status usp_family_expects_inspection(usp_family *family, usp_member *member, bool *expects,
                                         usp_error *err) {
    usp_member_process *process = member->process;
    USP_TRY(add_children(family, member->tid, process, err));
    const usp_member *inspector = usp_family_find(family, process->inspector);
    *expects = inspector && !inspector->has_ended &&
               usp_monotonic_ns() - process->inspector_time < LONGEST_INSPECTION_NS;
    return USP_OK;
}

/* We may be a descendant of what we follow, and may have children that are not the command. */
static bool pass_over_own_processes(usp_family *family) {
    if (!list_children(family, (uint32_t)getpid()) ||
        !usp_map_insert(&family->by_tid, (uint32_t)getpid()))
        return false;
    for (size_t i = 0; i < family->children.count; i++)
        if (!usp_map_insert(&family->by_tid, family->children.items[i]))
            return false;
    return true;
}

usp_status usp_family_init(usp_family *family, usp_processes *processes,
                           const usp_source_options *options, usp_error *err) {
    const usp_allocator *allocator = processes->by_pid.allocator;
    usp_kernel kernel;
    usp_live_describe_kernel(allocator, &kernel);
    *family = (usp_family){.allocator = allocator,
                           .processes = processes,
                           .kernel_cpu = kernel.cpu,
                           .own_child = options->waits_for_exec ? options->pids[0] : 0,
                           .by_tid.allocator = allocator,
                           .spare_descriptors = usp_spare_descriptor_count()};
    if (!usp_arch_of(kernel.cpu))
        return usp_fail(err, USP_E_UNSUPPORTED, "this machine's CPU is not supported");
    if (family->own_child)
        prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL);
    if (!pass_over_own_processes(family))
        return usp_fail_memory(err);
    for (size_t i = 0; i < options->pid_count; i++)
        if (!usp_family_find(family, options->pids[i]))
            USP_TRY(add_process(family, options->pids[i], err));
    return USP_OK;
}

void usp_family_deinit(usp_family *family) {
    for (size_t i = 0; i < family->members.count; i++)
        destroy_member(family, family->members.items[i]);
    for (size_t i = 0; i < family->dormant.count; i++)
        destroy_member(family, family->dormant.items[i]);
    usp_vector_deinit(family->allocator, &family->members);
    usp_vector_deinit(family->allocator, &family->dormant);
    usp_vector_deinit(family->allocator, &family->text);
    usp_vector_deinit(family->allocator, &family->threads);
    usp_vector_deinit(family->allocator, &family->children);
    usp_map_deinit(&family->by_tid);
}

/* A zombie stays listed in /proc, so it is kept until it has been reaped, lest it be found anew. */
static bool has_vanished(const usp_family *family, const usp_member *member) {
    bool may_be_orphan = family->own_child && member->tid != family->own_child &&
                         member->tid == member->process->pid;
    siginfo_t event;
    if (may_be_orphan)
        waitid(P_PID, member->tid, &event, WEXITED | WNOHANG);
    usp_thread_line line;
    return !usp_thread_file_read(&member->call_file, &line);
}

static void drop_ended(usp_family *family) {
    size_t kept = 0;
    for (size_t i = 0; i < family->members.count; i++) {
        usp_member *member = family->members.items[i];
        if (member->has_ended)
            usp_processes_exit(family->processes, member->tid);
        if (member->has_ended && !member->is_held && has_vanished(family, member)) {
            usp_map_remove(&family->by_tid, member->tid);
            destroy_member(family, member);
        } else {
            family->members.items[kept++] = member;
        }
    }
    family->members.count = kept;
}

/* A new name for the main thread may come from an exec. */
static usp_status update_name_and_maps(usp_family *family, usp_member *member, usp_error *err) {
    usp_member_process *process = member->process;
    char name[USP_THREAD_NAME_SIZE] = "";
    usp_bytes line = usp_bytes_clip(read_file(family, member->tid, "comm"), 0, sizeof name);
    if (line.size == 0)
        return USP_OK;
    memcpy(name, line.data, line.size);
    bool is_renamed = memcmp(name, member->name, sizeof name) != 0;
    memcpy(member->name, name, sizeof name);
    bool has_changed = false;
    if ((is_renamed && member->tid == process->pid) ||
        usp_monotonic_ns() - process->layout.read_time > MAPS_LIFETIME_NS)
        USP_TRY(usp_layout_read(&process->layout, member->tid, &has_changed, err));
    usp_thread_key thread = {process->pid, member->tid};
    return is_renamed ? usp_processes_adopt_thread(family->processes, thread, err) : USP_OK;
}

/* Members that are added meanwhile are visited too, so the first update finds all descendants. */
usp_status usp_family_update(usp_family *family, usp_error *err) {
    if (family->own_child)
        USP_TRY(add_children(family, (uint32_t)getpid(), NULL, err));
    for (size_t i = 0; i < family->members.count; i++)
        family->members.items[i]->process->is_listed = false;
    for (size_t i = 0; i < family->members.count; i++) {
        usp_member *member = family->members.items[i];
        if (!member->has_run)
            continue;
        member->has_run = false;
        USP_TRY(add_new_threads(family, member, err));
        if (member->has_ended)
            continue;
        USP_TRY(update_name_and_maps(family, member, err));
        USP_TRY(add_children(family, member->tid, member->process, err));
    }
    drop_ended(family);
    return USP_OK;
}
