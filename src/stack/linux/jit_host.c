/* Specifications: proc(5) and time_namespaces(7). */
#include "stack/jit_host.h"

#include "base/text.h"
#include "os/linux/time_namespace.h"
#include "os/read_all.h"
#include "os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    PROC_PATH_SIZE = 64,
    /* The fields of /proc/PID/stat, counted from the one after the name. */
    STAT_PARENT = 1,
    STAT_FLAGS = 6,
    STAT_START_TICKS = 19,
    FLAG_FORKED_WITHOUT_EXEC = 0x40,
};

/* Empty if the file cannot be read. */
static usp_bytes read_proc(const usp_allocator *allocator, uint32_t pid, const char *name,
                           usp_buffer *buffer) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/%s", pid, name);
    return usp_read_all(allocator, path, buffer, NULL) == USP_OK ? usp_buffer_bytes(buffer)
                                                                 : (usp_bytes){0};
}

/* What follows the key on the first line that starts with it. */
static usp_bytes find_line(usp_bytes text, const char *key) {
    for (usp_bytes line; usp_take_line(&text, &line);)
        if (usp_take_prefix(&line, key))
            return line;
    return (usp_bytes){0};
}

static uint32_t last_number(usp_bytes line, uint32_t otherwise) {
    uint64_t number = otherwise;
    for (uint64_t next = 0; usp_parse_decimal(usp_take_word(&line), &next);)
        number = next;
    return (uint32_t)number;
}

/* The name before the fields may hold anything, brackets included. */
static uint64_t stat_field(usp_bytes stat, unsigned index) {
    size_t end_of_name = stat.size;
    while (end_of_name > 0 && stat.data[end_of_name - 1] != ')')
        end_of_name--;
    usp_bytes fields = usp_bytes_clip(stat, end_of_name, UINT64_MAX);
    for (unsigned i = 0; i < index; i++)
        usp_take_word(&fields);
    uint64_t value = 0;
    return usp_parse_decimal(usp_take_word(&fields), &value) ? value : 0;
}

/* The kernel rounds the start down to a tick, and stamps files by a clock that lags by one. */
static void set_start(usp_jit_process *process, usp_bytes stat) {
    uint64_t tick_ns = USP_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec now;
    if (stat.size == 0 || clock_gettime(CLOCK_BOOTTIME, &now) != 0)
        return;
    uint64_t age = (uint64_t)now.tv_sec * USP_NS_PER_SECOND + (uint64_t)now.tv_nsec -
                   stat_field(stat, STAT_START_TICKS) * tick_ns;
    uint64_t monotonic = usp_monotonic_ns();
    process->earliest_start_ns = usp_calendar_ns() - age - USP_NS_PER_SECOND;
    process->latest_start_time = monotonic - usp_min(age, monotonic) + tick_ns;
}

/* The auxiliary vector holds addresses that are drawn anew for each program that is started. */
static bool run_same_program(const usp_allocator *allocator, uint32_t pid, uint32_t other_pid,
                             usp_buffer *buffer) {
    usp_buffer other_buffer = {0};
    usp_bytes auxv = read_proc(allocator, pid, "auxv", buffer);
    usp_bytes other = read_proc(allocator, other_pid, "auxv", &other_buffer);
    bool is_same =
        auxv.size && auxv.size == other.size && usp_bytes_start_with(auxv, other.data, other.size);
    usp_vector_deinit(allocator, &other_buffer);
    return is_same;
}

static bool has_own_tmp(uint32_t pid) {
    char path[PROC_PATH_SIZE];
    usp_file_stamp root;
    usp_file_stamp theirs;
    usp_file_stamp ours;
    usp_format(path, sizeof path, "/proc/%u/root", pid);
    if (!usp_path_stamp(path, &root))
        return false;
    usp_format(path, sizeof path, "/proc/%u/root/tmp", pid);
    return !usp_path_stamp(path, &theirs) || !usp_path_stamp("/tmp", &ours) ||
           theirs.device != ours.device || theirs.inode != ours.inode;
}

static void describe_running(const usp_allocator *allocator, uint32_t pid, usp_bytes stat,
                             usp_buffer *buffer, usp_jit_process *process) {
    set_start(process, stat);
    process->is_fork = stat_field(stat, STAT_FLAGS) & FLAG_FORKED_WITHOUT_EXEC;
    uint32_t parent_pid = (uint32_t)stat_field(stat, STAT_PARENT);
    if (process->is_fork && run_same_program(allocator, pid, parent_pid, buffer))
        process->parent_pid = parent_pid;
    usp_bytes status = read_proc(allocator, pid, "status", buffer);
    process->own_pid = last_number(find_line(status, "NStgid:"), pid);
    process->user = last_number(find_line(status, "Uid:"), 0);
    process->has_own_tmp = has_own_tmp(pid);
    process->clock_offset_ns = (int64_t)(usp_monotonic_offset(allocator, pid) -
                                         usp_monotonic_offset(allocator, usp_process_id()));
}

usp_jit_process usp_jit_describe_process(const usp_allocator *allocator, uint32_t pid) {
    usp_jit_process process = {.own_pid = pid};
    usp_buffer buffer = {0};
    usp_bytes stat = read_proc(allocator, pid, "stat", &buffer);
    if (stat.size) {
        describe_running(allocator, pid, stat, &buffer, &process);
    } else {
        set_start(&process, read_proc(allocator, usp_process_id(), "stat", &buffer));
        process.latest_start_time = 0;
    }
    usp_vector_deinit(allocator, &buffer);
    return process;
}

bool usp_jit_open_tmp(uint32_t pid, usp_file *folder) {
    char path[PROC_PATH_SIZE];
    usp_format(path, sizeof path, "/proc/%u/root/tmp", pid);
    folder->handle = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder->handle >= 0;
}

usp_status usp_jit_open_in(usp_file folder, const char *name, usp_file *file, usp_error *err) {
    /* Merely opening a device can have effects, so look first. */
    struct stat status;
    if (fstatat((int)folder.handle, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return usp_fail(err, USP_E_MISSING, "no such file");
    if (!S_ISREG(status.st_mode))
        return usp_fail(err, USP_E_UNSUPPORTED, "is not a regular file");
    file->handle =
        openat((int)folder.handle, name, O_RDONLY | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return file->handle >= 0 ? USP_OK : usp_fail_system(err, errno, "cannot be opened");
}

bool usp_jit_has_trusted_owner(usp_file file, uint32_t user) {
    struct stat status;
    return fstat((int)file.handle, &status) == 0 &&
           (user == USP_ANY_USER || status.st_uid == user || status.st_uid == geteuid() ||
            status.st_uid == 0);
}
