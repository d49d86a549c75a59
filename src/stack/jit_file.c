#include "stack/jit_file.h"

#include "base/buffer.h"
#include "base/text.h"
#include "os/thread.h"

#include <inttypes.h>
#include <stdatomic.h>

#define LARGEST_RECORD_MIB 64
#define LARGEST_FILE_GIB 1

enum {
    READ_SIZE = 64 << 10,
    LARGEST_RECORD = LARGEST_RECORD_MIB << 20,
    /* Counted over all readings, in case the file is rewritten again and again. */
    MOST_BYTES = LARGEST_FILE_GIB << 30,
    /* The files of processes that are not trusted take about three times their size in memory. */
    MOST_UNTRUSTED_BYTES = 16 << 20,
    MOST_UNTRUSTED_BYTES_IN_ALL = 32 << 20,
    /* A command may start thousands of JITs, and other work needs file descriptors too. */
    MAX_HELD_HANDLES = 256,
    REMEMBERED_SIZE = 64,
};

typedef struct held_handle {
    bool is_open;
    usp_file file;
} held_handle;

struct usp_jit_file {
    const usp_allocator *allocator;
    atomic_size_t references;
    usp_jit_file_spec spec;

    usp_mutex lock;
    held_handle tmp, handle;
    usp_jit_log log;
    bool is_given_up;
    usp_error problem;

    usp_file_stamp stamp; /* when it was last read */
    uint64_t offset;      /* after the last whole line or record */
    uint64_t total_read;
    /* The bytes before `offset`, by which a file that was rewritten is told from one that grew. */
    uint8_t remembered[REMEMBERED_SIZE];
    size_t remembered_size;

    char path[];
};

static atomic_size_t held_count;
static atomic_size_t untrusted_bytes; /* the sum of `total_read` over the files of limited reach */

/* Takes over the open file, and closes it if too many are held already. */
static void hold(held_handle *held, usp_file file) {
    *held = (held_handle){atomic_fetch_add(&held_count, 1) < MAX_HELD_HANDLES, file};
    if (held->is_open)
        return;
    atomic_fetch_sub(&held_count, 1);
    usp_file_close(file);
}

static void let_go(held_handle *held) {
    if (!held->is_open)
        return;
    held->is_open = false;
    atomic_fetch_sub(&held_count, 1);
    usp_file_close(held->file);
}

usp_jit_file *usp_jit_file_create(const usp_allocator *allocator, const usp_jit_file_spec *spec) {
    size_t path_size = strlen(spec->path) + 1;
    usp_jit_file *file = usp_alloc(allocator, 1, sizeof *file + path_size);
    if (!file)
        return NULL;
    file->allocator = allocator;
    file->spec = *spec;
    file->spec.path = memcpy(file->path, spec->path, path_size);
    atomic_init(&file->references, 1);
    usp_mutex_init(&file->lock);
    usp_jit_log_init(&file->log, allocator, spec->format,
                     (usp_jit_clock){spec->has_monotonic_times, spec->process.clock_offset_ns});
    usp_file tmp;
    if (spec->format == USP_PERF_MAP && spec->process.has_own_tmp &&
        usp_jit_open_tmp(spec->live_pid, &tmp))
        hold(&file->tmp, tmp);
    usp_jit_file_hold(file);
    return file;
}

usp_jit_file *usp_jit_file_retain(usp_jit_file *file) {
    atomic_fetch_add(&file->references, 1);
    return file;
}

void usp_jit_file_release(usp_jit_file *file) {
    if (!file || atomic_fetch_sub(&file->references, 1) != 1)
        return;
    let_go(&file->tmp);
    let_go(&file->handle);
    if (file->spec.reach.is_limited)
        untrusted_bytes -= (size_t)file->total_read;
    usp_jit_log_deinit(&file->log);
    usp_mutex_deinit(&file->lock);
    usp_free(file->allocator, file);
}

const usp_jit_file_spec *usp_jit_file_spec_of(const usp_jit_file *file) {
    return &file->spec;
}

/* Anyone can put a file in /tmp, and an earlier process with the same id may have left one. */
static usp_status check_origin(const usp_jit_file_spec *spec, usp_file handle, usp_error *err) {
    usp_file_stamp stamp;
    if (usp_file_describe(handle, &stamp) != USP_FILE_REGULAR)
        return usp_fail(err, USP_E_UNSUPPORTED, "is not a regular file");
    USP_TRY(usp_reach_check(&spec->reach, handle, err));
    bool is_mapped_file = spec->inode && stamp.inode == spec->inode;
    bool is_users_choice = spec->sysroot[0] && !spec->live_pid;
    if (is_mapped_file || is_users_choice)
        return USP_OK;
    if (!usp_jit_has_trusted_owner(handle, spec->process.user))
        return usp_fail(err, USP_E_MISMATCH, "belongs to another user, so its names are not used");
    if (stamp.modified_ns < (int64_t)spec->process.earliest_start_ns)
        return usp_fail(err, USP_E_MISMATCH,
                        "is older than the process, so its names are not used");
    return USP_OK;
}

/* Only root may open a mapping, which leads to a deleted file too. A path within a container is
 * checked against the mapping, since a link on the way may lead out of the container. */
static bool open_mapped_dump(const usp_jit_file_spec *spec, usp_file *handle) {
    char path[USP_PATH_SIZE];
    usp_file_stamp stamp;
    usp_format(path, sizeof path, "/proc/%u/root%s", spec->live_pid, spec->path);
    if (spec->reach.is_limited || !usp_path_stamp(path, &stamp) || stamp.inode != spec->inode)
        usp_format(path, sizeof path, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, spec->live_pid,
                   spec->mapping_start, spec->mapping_end);
    return usp_file_open_regular(path, handle, NULL) == USP_OK;
}

static usp_status open_unchecked(const usp_jit_file *file, usp_file *handle, usp_error *err) {
    const usp_jit_file_spec *spec = &file->spec;
    if (spec->format == USP_JITDUMP && spec->live_pid && open_mapped_dump(spec, handle))
        return USP_OK;
    if (file->tmp.is_open)
        return usp_jit_open_in(file->tmp.file, usp_base_name(spec->path), handle, err);
    if (spec->format == USP_PERF_MAP && spec->process.has_own_tmp)
        return usp_fail(err, USP_E_MISSING, "no such file");
    char path[USP_PATH_SIZE];
    usp_format(path, sizeof path, "%s%s", spec->reach.is_limited ? spec->reach.root : spec->sysroot,
               spec->path);
    return usp_reach_open(&spec->reach, path, handle, err);
}

/* A process may have given up root's rights since its reach was taken, as a server's worker does. A
 * process that is gone is assumed to have done so. Returns whether the reach has become smaller. */
static bool narrow_reach(usp_jit_file *file) {
    usp_reach *reach = &file->spec.reach;
    if (!reach->is_limited || reach->user != 0)
        return false;
    usp_jit_process now = usp_jit_describe_process(file->allocator, file->spec.live_pid);
    reach->user = now.latest_start_time ? now.user : USP_ANYBODY;
    reach->group_count = 0;
    return reach->user != 0;
}

static usp_status open_checked(usp_jit_file *file, usp_file *handle, usp_error *err) {
    USP_TRY(open_unchecked(file, handle, err));
    if (narrow_reach(file)) {
        usp_file_close(*handle);
        USP_TRY(open_unchecked(file, handle, err));
    }
    usp_status status = check_origin(&file->spec, *handle, err);
    if (status != USP_OK)
        usp_file_close(*handle);
    return status;
}

void usp_jit_file_hold(usp_jit_file *file) {
    if (!file->spec.live_pid)
        return;
    usp_mutex_lock(&file->lock);
    usp_file handle;
    if (!file->handle.is_open && !file->is_given_up && open_checked(file, &handle, NULL) == USP_OK)
        hold(&file->handle, handle);
    if (file->handle.is_open)
        let_go(&file->tmp);
    usp_mutex_unlock(&file->lock);
}

/* Whether the bytes that were read last are unchanged. If so, the file's position is left at
 * `offset`. */
static bool has_only_grown(usp_jit_file *file, usp_file handle) {
    uint8_t bytes[REMEMBERED_SIZE];
    size_t count = 0;
    return usp_file_seek(handle, file->offset - file->remembered_size) &&
           usp_file_read(handle, bytes, file->remembered_size, &count, NULL) == USP_OK &&
           count == file->remembered_size && memcmp(bytes, file->remembered, count) == 0;
}

/* Leaves in `pending` the start of a line or a record that is not whole yet. */
static usp_status take_whole_parts(usp_jit_file *file, usp_buffer *pending, usp_error *err) {
    usp_bytes rest = usp_buffer_bytes(pending);
    USP_TRY(usp_jit_log_add(&file->log, &rest, err));
    size_t taken = pending->count - rest.size;
    if (rest.size > LARGEST_RECORD)
        return usp_fail(
            err, USP_E_LIMIT,
            "has a line or a record of more than " USP_DIGITS_OF(LARGEST_RECORD_MIB) " MiB");
    if (taken == 0)
        return USP_OK;
    file->offset += taken;
    file->total_read += taken;
    if (file->spec.reach.is_limited)
        untrusted_bytes += taken;
    file->remembered_size = (size_t)usp_min(taken, REMEMBERED_SIZE);
    memcpy(file->remembered, pending->items + taken - file->remembered_size, file->remembered_size);
    memmove(pending->items, pending->items + taken, rest.size);
    pending->count = rest.size;
    return USP_OK;
}

static usp_status check_size(const usp_jit_file *file, usp_error *err) {
    if (usp_max(file->stamp.size, file->total_read) > MOST_BYTES)
        return usp_fail(err, USP_E_LIMIT, "is larger than " USP_DIGITS_OF(LARGEST_FILE_GIB) " GiB");
    uint64_t unread = file->stamp.size - usp_min(file->offset, file->stamp.size);
    if (file->spec.reach.is_limited && (file->total_read + unread > MOST_UNTRUSTED_BYTES ||
                                        untrusted_bytes + unread > MOST_UNTRUSTED_BYTES_IN_ALL))
        return usp_fail(err, USP_E_LIMIT, "is larger than the agent has room for");
    return USP_OK;
}

static usp_status read_to_end(usp_jit_file *file, usp_file handle, usp_buffer *pending,
                              usp_error *err) {
    for (;;) {
        USP_TRY(check_size(file, err));
        /* Reads grow with a long line, so that it is searched only a few times. */
        size_t wanted = (size_t)usp_max(READ_SIZE, pending->count / 2);
        size_t count = 0;
        if (!usp_vector_reserve(file->allocator, pending, pending->count + wanted))
            return usp_fail_memory(err);
        USP_TRY(usp_file_read(handle, pending->items + pending->count, wanted, &count, err));
        if (count == 0)
            return USP_OK;
        pending->count += count;
        USP_TRY(take_whole_parts(file, pending, err));
    }
}

static usp_status read_if_changed(usp_jit_file *file, usp_file handle, usp_error *err) {
    usp_file_stamp stamp;
    usp_file_describe(handle, &stamp);
    if (stamp.size == file->stamp.size && stamp.modified_ns == file->stamp.modified_ns)
        return USP_OK;
    file->stamp = stamp;
    if (!has_only_grown(file, handle)) {
        usp_jit_log_restart(&file->log);
        file->offset = file->remembered_size = 0;
        usp_file_seek(handle, 0);
    }
    usp_buffer pending = {0};
    usp_status status = read_to_end(file, handle, &pending, err);
    usp_vector_deinit(file->allocator, &pending);
    return status;
}

static void set_problem(usp_jit_file *file, const usp_error *problem) {
    file->problem = *problem;
    usp_error_add_subject(&file->problem, "%s%s", file->spec.sysroot, file->spec.path);
}

/* The part that cannot be read may give the earlier addresses to other functions, so none of the
 * file is used. */
static void give_up(usp_jit_file *file, const usp_error *problem) {
    set_problem(file, problem);
    file->is_given_up = true;
    usp_jit_log_restart(&file->log);
    let_go(&file->handle);
    let_go(&file->tmp);
}

static bool read_locked(usp_jit_file *file) {
    usp_error problem;
    usp_file handle = file->handle.file;
    usp_status status = file->handle.is_open ? USP_OK : open_checked(file, &handle, &problem);
    file->problem.status = USP_OK;
    if (status != USP_OK) {
        bool should_exist = file->spec.format == USP_JITDUMP && file->offset == 0;
        if (status != USP_E_MISSING || should_exist)
            set_problem(file, &problem);
        return true;
    }
    status = read_if_changed(file, handle, &problem);
    if (!file->handle.is_open)
        usp_file_close(handle);
    if (status != USP_OK)
        give_up(file, &problem);
    return status != USP_E_MEMORY;
}

bool usp_jit_file_read(usp_jit_file *file) {
    usp_mutex_lock(&file->lock);
    bool has_memory = file->is_given_up || read_locked(file);
    usp_mutex_unlock(&file->lock);
    return has_memory;
}

/* A look-up without the index is slow but right, so a lack of memory for it is no failure. */
usp_jit_match usp_jit_file_find(usp_jit_file *file, uint64_t address, uint64_t time) {
    usp_mutex_lock(&file->lock);
    usp_jit_code_list_index(&file->log.list);
    usp_jit_match match = usp_jit_code_list_find(&file->log.list, address, time);
    usp_mutex_unlock(&file->lock);
    return match;
}

bool usp_jit_file_has_eh_frames(usp_jit_file *file) {
    usp_mutex_lock(&file->lock);
    bool has_eh_frames = file->log.list.has_eh_frames;
    usp_mutex_unlock(&file->lock);
    return has_eh_frames;
}

int64_t usp_jit_file_modified_ns(usp_jit_file *file) {
    usp_mutex_lock(&file->lock);
    int64_t modified_ns = file->stamp.modified_ns;
    usp_mutex_unlock(&file->lock);
    return modified_ns;
}

bool usp_jit_file_problem(usp_jit_file *file, usp_error *problem) {
    usp_mutex_lock(&file->lock);
    *problem = file->problem;
    usp_mutex_unlock(&file->lock);
    return problem->status != USP_OK;
}

void usp_jit_file_judge(usp_jit_file *file, usp_jit_judge *judge, const void *state) {
    usp_mutex_lock(&file->lock);
    const usp_jit_code_list *list = &file->log.list;
    int64_t balance = 0;
    for (size_t i = 0; i < list->codes.count; i++)
        balance += judge(state, list->codes.items[i]->start);
    if (list->codes.count && balance <= 0) {
        usp_error problem;
        usp_fail(&problem, USP_E_MISMATCH,
                 "does not fit the process's memory, so its names are not used");
        give_up(file, &problem);
    }
    usp_mutex_unlock(&file->lock);
}
