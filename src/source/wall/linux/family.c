#include "source/wall/linux/family.h"

#include "machine/arch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* One library may take another's place, which no walk would notice. */
    MAPS_LIFETIME_NS = 100 * 1000 * 1000,
    /* Reading mappings in vain takes at most this fraction of the time. */
    RETRY_SHARE = 20,
    PROC_PATH_SIZE = 64,
};

/* Empty if it cannot be read. Lasts until the next call. */
static usp_bytes read_file(usp_family *family, uint32_t tid, const char *name) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "task/%u/%s", tid, name);
    bool is_read = usp_live_read_file(family->allocator, tid, path, &family->text, NULL) == USP_OK;
    return is_read ? usp_buffer_bytes(&family->text) : (usp_bytes){0};
}

static int open_file(uint32_t pid, uint32_t tid, const char *name) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/task/%u/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Heaps and stacks change all the time, and do not matter. */
static uint64_t hash_code_mappings(usp_bytes maps, bool *is_64_bit) {
    uint64_t hash = 0;
    for (usp_process_mapping mapping; usp_maps_next(&maps, &mapping);) {
        *is_64_bit = mapping.start > UINT32_MAX;
        bool may_be_header = mapping.origin.inode && mapping.file_offset == 0;
        if (mapping.is_executable || may_be_header)
            hash = usp_hash_u64(usp_hash_u64(hash + mapping.start) + mapping.size) +
                   mapping.origin.inode;
    }
    return hash;
}

static usp_status read_maps(usp_family *family, const usp_member *member, bool *has_changed,
                            usp_error *err) {
    usp_member_process *process = member->process;
    process->maps_time = usp_monotonic_ns();
    usp_bytes maps = read_file(family, member->tid, "maps");
    bool is_64_bit = false;
    uint64_t hash = hash_code_mappings(maps, &is_64_bit);
    *has_changed = maps.size && hash != process->maps_hash;
    if (!*has_changed)
        return USP_OK;
    process->maps_hash = hash;
    process->cpu = usp_process_cpu(family->kernel_cpu, is_64_bit);
    return usp_processes_adopt_maps(family->processes, process->pid, maps, err);
}

usp_status usp_family_retry_maps(usp_family *family, usp_member *member, bool *has_changed,
                                 usp_error *err) {
    usp_member_process *process = member->process;
    *has_changed = false;
    if (usp_monotonic_ns() < process->next_maps_retry)
        return USP_OK;
    USP_TRY(read_maps(family, member, has_changed, err));
    uint64_t cost = usp_monotonic_ns() - process->maps_time;
    process->next_maps_retry = *has_changed ? 0 : process->maps_time + RETRY_SHARE * cost;
    return USP_OK;
}

usp_member *usp_family_find(usp_family *family, uint32_t tid) {
    const usp_map_value *value = usp_map_find(&family->by_tid, tid);
    return value ? value->pointer : NULL;
}

static void destroy_member(usp_family *family, usp_member *member) {
    close(member->call_file);
    if (member->schedule_file >= 0)
        close(member->schedule_file);
    if (--member->process->thread_count == 0)
        usp_free(family->allocator, member->process);
    usp_entries_release(member->entries.items, member->entries.count);
    usp_vector_deinit(family->allocator, &member->entries);
    usp_free(family->allocator, member);
}

/* One that has gone already, or that we may not look at, is passed over. */
static usp_status add_thread(usp_family *family, usp_member_process *process, uint32_t tid,
                             usp_error *err) {
    int call_file = open_file(process->pid, tid, "syscall");
    if (call_file < 0)
        return USP_OK;
    usp_member *member = usp_alloc(family->allocator, 1, sizeof *member);
    usp_map_value *value = NULL;
    if (member &&
        usp_vector_reserve(family->allocator, &family->members, family->members.count + 1))
        value = usp_map_insert(&family->by_tid, tid);
    if (!value) {
        close(call_file);
        usp_free(family->allocator, member);
        return usp_fail_memory(err);
    }
    member->process = process;
    member->tid = tid;
    member->call_file = call_file;
    member->schedule_file = open_file(process->pid, tid, "schedstat");
    member->has_run = true;
    value->pointer = family->members.items[family->members.count++] = member;
    process->thread_count++;
    return usp_processes_adopt_thread(family->processes, (usp_thread_key){process->pid, tid}, err);
}

static usp_status add_new_threads(usp_family *family, usp_member_process *process, usp_error *err) {
    if (usp_live_list_threads(family->allocator, process->pid, &family->ids, NULL) != USP_OK)
        return USP_OK;
    for (size_t i = 0; i < family->ids.count; i++)
        if (!usp_family_find(family, family->ids.items[i]))
            USP_TRY(add_thread(family, process, family->ids.items[i], err));
    return USP_OK;
}

static usp_status add_process(usp_family *family, uint32_t pid, usp_error *err) {
    usp_member_process *process = usp_alloc(family->allocator, 1, sizeof *process);
    if (!process)
        return usp_fail_memory(err);
    *process = (usp_member_process){.pid = pid, .cpu = family->kernel_cpu};
    usp_status status = add_thread(family, process, pid, err);
    if (process->thread_count == 0)
        usp_free(family->allocator, process);
    return status;
}

static bool next_child(usp_bytes *children, uint32_t *pid) {
    uint64_t number = 0;
    bool has_next = usp_parse_decimal(usp_take_word(children), &number);
    *pid = (uint32_t)number;
    return has_next;
}

static usp_status add_children(usp_family *family, uint32_t tid, usp_error *err) {
    usp_bytes children = read_file(family, tid, "children");
    for (uint32_t pid = 0; next_child(&children, &pid);)
        if (!usp_map_find(&family->by_tid, pid))
            USP_TRY(add_process(family, pid, err));
    return USP_OK;
}

static usp_status pass_over_children(usp_family *family, uint32_t pid, usp_error *err) {
    USP_TRY(usp_live_list_threads(family->allocator, pid, &family->ids, err));
    for (size_t i = 0; i < family->ids.count; i++) {
        usp_bytes children = read_file(family, family->ids.items[i], "children");
        for (uint32_t child = 0; next_child(&children, &child);)
            if (!usp_map_insert(&family->by_tid, child))
                return usp_fail_memory(err);
    }
    return USP_OK;
}

usp_status usp_family_init(usp_family *family, usp_processes *processes, uint32_t pid,
                           bool is_own_child, usp_error *err) {
    const usp_allocator *allocator = processes->by_pid.allocator;
    usp_kernel kernel;
    usp_live_describe_kernel(allocator, &kernel);
    *family = (usp_family){.allocator = allocator,
                           .processes = processes,
                           .kernel_cpu = kernel.cpu,
                           .own_child = is_own_child ? pid : 0,
                           .by_tid.allocator = allocator};
    if (!usp_arch_of(kernel.cpu))
        return usp_fail(err, USP_E_UNSUPPORTED, "this machine's CPU is not supported");
    if (is_own_child)
        prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL);
    USP_TRY(pass_over_children(family, is_own_child ? (uint32_t)getpid() : pid, err));
    return add_process(family, pid, err);
}

void usp_family_deinit(usp_family *family) {
    for (size_t i = 0; i < family->members.count; i++)
        destroy_member(family, family->members.items[i]);
    usp_vector_deinit(family->allocator, &family->members);
    usp_vector_deinit(family->allocator, &family->text);
    usp_vector_deinit(family->allocator, &family->ids);
    usp_map_deinit(&family->by_tid);
}

/* A zombie stays listed in /proc, so it is kept until it has been reaped, lest it be found anew. */
static bool has_vanished(const usp_family *family, const usp_member *member) {
    bool may_be_orphan = family->own_child && member->tid != family->own_child &&
                         member->tid == member->process->pid;
    siginfo_t event;
    if (may_be_orphan)
        waitid(P_PID, member->tid, &event, WEXITED | WNOHANG);
    char byte = 0;
    return pread(member->call_file, &byte, 1, 0) < 0;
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
        usp_monotonic_ns() - process->maps_time > MAPS_LIFETIME_NS)
        USP_TRY(read_maps(family, member, &has_changed, err));
    return is_renamed ? usp_processes_adopt_thread(family->processes,
                                                   (usp_thread_key){process->pid, member->tid}, err)
                      : USP_OK;
}

/* Members that are added meanwhile are visited too. */
usp_status usp_family_update(usp_family *family, usp_error *err) {
    drop_ended(family);
    if (family->own_child)
        USP_TRY(add_children(family, (uint32_t)getpid(), err));
    for (size_t i = 0; i < family->members.count; i++)
        family->members.items[i]->process->has_run = false;
    for (size_t i = 0; i < family->members.count; i++) {
        usp_member *member = family->members.items[i];
        if (!member->has_run)
            continue;
        member->has_run = false;
        if (!member->process->has_run)
            USP_TRY(add_new_threads(family, member->process, err));
        member->process->has_run = true;
        if (member->has_ended)
            continue;
        USP_TRY(update_name_and_maps(family, member, err));
        USP_TRY(add_children(family, member->tid, err));
    }
    return USP_OK;
}
