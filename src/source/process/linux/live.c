#include "source/process/live.h"

#include "base/text.h"
#include "format/elf/elf.h"
#include "machine/arch.h"
#include "source/process/proc_text.h"

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/uio.h>
#include <sys/utsname.h>

enum { PROC_PATH_SIZE = 96, NT_GNU_BUILD_ID_TYPE = 3 };

static usp_status fail_process(usp_status status, uint32_t pid, usp_error *err) {
    if (status == USP_E_MISSING)
        usp_fail(err, status, "no such process");
    usp_error_add_subject(err, "process %u", pid);
    return status;
}

usp_status usp_live_read_file(const usp_allocator *allocator, uint32_t pid, const char *name,
                              usp_buffer *contents, usp_error *err) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/%s", pid, name);
    usp_status status = usp_read_all(allocator, path, contents, err);
    return status == USP_OK ? USP_OK : fail_process(status, pid, err);
}

usp_bytes usp_live_thread_text(const usp_allocator *allocator, uint32_t tid, const char *name,
                               usp_buffer *text) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/task/%u/%s", tid, tid, name);
    bool is_read = usp_read_all(allocator, path, text, NULL) == USP_OK;
    return is_read ? usp_buffer_bytes(text) : (usp_bytes){0};
}

typedef struct thread_listing {
    const usp_allocator *allocator;
    usp_thread_ids *ids;
    bool has_memory;
} thread_listing;

static bool add_thread(void *context, const char *name) {
    thread_listing *listing = context;
    uint64_t id = 0;
    if (usp_parse_decimal(usp_bytes_of_string(name), &id))
        listing->has_memory = usp_vector_push(listing->allocator, listing->ids, (uint32_t)id);
    return listing->has_memory;
}

usp_status usp_live_list_threads(const usp_allocator *allocator, uint32_t pid, usp_thread_ids *ids,
                                 usp_error *err) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/task", pid);
    thread_listing listing = {allocator, ids, true};
    ids->count = 0;
    if (!usp_folder_list(path, add_thread, &listing))
        return fail_process(USP_E_MISSING, pid, err);
    return listing.has_memory ? USP_OK : usp_fail_memory(err);
}

/* A thread that has ended has no root any more. */
static bool is_running(uint32_t tid) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/root", tid);
    return usp_path_kind(path) != USP_FILE_ABSENT;
}

static bool take_if_running(void *reader, const char *name) {
    uint64_t tid = 0;
    if (!usp_parse_decimal(usp_bytes_of_string(name), &tid) || !is_running((uint32_t)tid))
        return true;
    *(uint32_t *)reader = (uint32_t)tid;
    return false;
}

uint32_t usp_live_find_reader(uint32_t pid) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/task", pid);
    uint32_t reader = pid;
    if (!is_running(pid))
        usp_folder_list(path, take_if_running, &reader);
    return reader;
}

static bool differs_from_ours(uint32_t pid, const char *link) {
    char path[PROC_PATH_SIZE];
    usp_file_stamp theirs;
    usp_file_stamp ours;
    return usp_format(path, sizeof path, "/proc/%u/%s", pid, link) &&
           usp_path_stamp(path, &theirs) &&
           usp_format(path, sizeof path, "/proc/thread-self/%s", link) &&
           usp_path_stamp(path, &ours) &&
           (theirs.device != ours.device || theirs.inode != ours.inode);
}

bool usp_live_has_own_root(uint32_t pid) {
    return differs_from_ours(pid, "ns/mnt") || differs_from_ours(pid, "root");
}

/* The real ids count, since a process can gain others by starting a set-uid program. */
static bool read_identity(usp_bytes status, usp_reach *reach) {
    usp_bytes users = usp_status_values(status, "Uid:");
    usp_bytes groups = usp_status_values(status, "Groups:");
    uint64_t number = 0;
    if (!usp_parse_decimal(usp_take_word(&users), &number))
        return false;
    reach->user = (uint32_t)number;
    reach->groups[reach->group_count++] = (uint32_t)usp_status_number(status, "Gid:");
    while (reach->group_count < USP_MAX_GROUPS &&
           usp_parse_decimal(usp_take_word(&groups), &number))
        reach->groups[reach->group_count++] = (uint32_t)number;
    return true;
}

/* The root is looked at last, so a process that ends meanwhile is not taken to be in ours. */
bool usp_live_find_reach(const usp_allocator *allocator, uint32_t tid, usp_reach *reach) {
    usp_reach found = {.is_limited = true};
    usp_buffer status = {0};
    bool is_read = usp_live_read_file(allocator, tid, "status", &status, NULL) == USP_OK &&
                   read_identity(usp_buffer_bytes(&status), &found);
    usp_vector_deinit(allocator, &status);
    bool has_own_root = is_read && usp_live_has_own_root(tid);
    usp_file_stamp root;
    usp_format(found.root, sizeof found.root, "/proc/%u/root", tid);
    if (!is_read || !usp_path_stamp(found.root, &root))
        return false;
    if (!has_own_root)
        usp_format(found.root, sizeof found.root, USP_OUR_ROOT);
    found.root_device = root.device;
    found.root_inode = root.inode;
    *reach = found;
    return true;
}

bool usp_live_has_ended(uint32_t pid) {
    return pid == 0 || pid > INT32_MAX || (kill((pid_t)pid, 0) != 0 && errno == ESRCH);
}

bool usp_live_read_memory(uint32_t pid, uint64_t address, void *buffer, size_t size) {
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return address <= UINTPTR_MAX &&
           process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* The kernel checks the right to read before it looks at the address. */
usp_live_access usp_live_check_access(uint32_t tid) {
    char byte = 0;
    if (usp_live_read_memory(tid, 0, &byte, 1) || errno == EFAULT)
        return USP_LIVE_READABLE;
    return errno == ESRCH ? USP_LIVE_GONE : USP_LIVE_DENIED;
}

/* Only the vDSO's own headers give its size; the section table comes last. */
usp_bytes usp_live_own_vdso(void) {
    const uint8_t *start = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
    if (!start)
        return (usp_bytes){0};
    const size_t word = sizeof(void *);
    usp_cursor c = usp_cursor_at("vDSO", (usp_bytes){start, USP_SMALLEST_PAGE}, 24 + 2 * word);
    size_t table_offset = (size_t)usp_cursor_uint(&c, word);
    usp_cursor_skip(&c, 10); /* flags, and the sizes of the header and the segment table */
    size_t entry_size = usp_cursor_u16(&c);
    size_t size = table_offset + entry_size * usp_cursor_u16(&c);
    return (usp_bytes){start,
                       (size + USP_SMALLEST_PAGE - 1) / USP_SMALLEST_PAGE * USP_SMALLEST_PAGE};
}

void usp_live_describe_kernel(const usp_allocator *allocator, usp_kernel *kernel) {
    *kernel = (usp_kernel){0};
    struct utsname system;
    if (uname(&system) == 0) {
        usp_format(kernel->release, sizeof kernel->release, "%s", system.release);
        kernel->cpu = usp_cpu_from_name(system.machine);
    }
    usp_buffer notes = {0};
    if (usp_read_all(allocator, "/sys/kernel/notes", &notes, NULL) == USP_OK) {
        usp_cursor c = usp_cursor_over("kernel notes", usp_buffer_bytes(&notes));
        for (usp_elf_note note; usp_elf_next_note(&c, 4, &note);)
            if (note.type == NT_GNU_BUILD_ID_TYPE && usp_bytes_start_with(note.owner, "GNU", 4))
                usp_identity_set_build_id(&kernel->identity, note.contents);
    }
    usp_vector_deinit(allocator, &notes);
}
