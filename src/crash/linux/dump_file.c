#include "crash/linux/dump_file.h"

#include "crash/linux/output.h"
#include "self/linux/calls.h"
#include "self/linux/program.h"
#include "self/linux/reading.h"
#include "source/process/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* The dump, a file of /proc, and that file once more within a look-up of an image. */
    NEEDED_DESCRIPTORS = 3,
    KEEP_EXISTING = 1, /* RENAME_NOREPLACE */
    FULL_PATH_SIZE = USP_PATH_SIZE + USP_DUMP_NAME_SIZE,
};

static const char own_mark[] = USP_DUMP_OWN_MARK;

static bool has_spare_descriptors(void) {
    long opened[NEEDED_DESCRIPTORS];
    for (size_t i = 0; i < NEEDED_DESCRIPTORS; i++)
        opened[i] = usp_call_open("/", O_PATH);
    for (size_t i = 0; i < NEEDED_DESCRIPTORS && opened[i] >= 0; i++)
        usp_call_close(opened[i]);
    return opened[NEEDED_DESCRIPTORS - 1] != -EMFILE;
}

static void raise_descriptor_limit(usp_dump_file *file) {
    uint64_t limits[2] = {0};
    USP_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, 0, (long)limits);
    uint64_t raised[2] = {limits[1], limits[1]};
    if (limits[0] < limits[1])
        USP_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (long)raised, (long)file->descriptor_limits);
}

/* With a table of descriptors of its own, this thread takes nothing away from the threads that
 * still run. */
static void close_some_descriptors(void) {
    USP_CALL(SYS_unshare, CLONE_FILES);
    for (long descriptor = 0; descriptor <= NEEDED_DESCRIPTORS; descriptor++)
        if (descriptor != STDERR_FILENO)
            usp_call_close(descriptor);
}

static void make_folders(const char *folder) {
    char path[USP_PATH_SIZE];
    for (size_t end = 1; folder[end - 1]; end++) {
        if (folder[end] != '/' && folder[end] != '\0')
            continue;
        usp_safe_add_bytes(&USP_SAFE_TEXT_IN(path), (usp_bytes){(const uint8_t *)folder, end});
        USP_CALL(SYS_mkdirat, AT_FDCWD, (long)path, S_IRWXU);
    }
}

static usp_safe_text start_path(const usp_dump_file *file, char path[FULL_PATH_SIZE]) {
    path[0] = '\0';
    usp_safe_text text = {path, FULL_PATH_SIZE, 0};
    usp_safe_add(&text, file->settings->dump_folder);
    usp_safe_add(&text, path[text.size - 1] == '/' ? "" : "/");
    return text;
}

static void make_path(const usp_dump_file *file, unsigned attempt, const char *suffix,
                      char path[FULL_PATH_SIZE]) {
    usp_safe_text text = start_path(file, path);
    usp_dump_add_name(&text, file->program, file->time + attempt, (uint64_t)usp_call_process_id());
    usp_safe_add(&text, suffix);
}

static long create_part(usp_dump_file *file) {
    long result = -EEXIST;
    for (unsigned i = 0; i < USP_DUMP_NAME_ATTEMPTS && result == -EEXIST; i++) {
        make_path(file, i, USP_DUMP_PART_SUFFIX, file->part_path);
        result = usp_call_open(file->part_path, O_WRONLY | O_CREAT | O_EXCL);
    }
    return result;
}

static void find_program(char path[USP_PATH_SIZE]) {
    usp_image image;
    usp_identity identity;
    char shown[USP_PATH_SIZE];
    usp_image_find_program(&image);
    usp_image_identify(&image, &identity, shown);
    usp_mapping_path(usp_bytes_of_string(shown), path);
}

bool usp_dump_file_create(usp_dump_file *file, const usp_crash_settings *settings, uint64_t time,
                          bool is_dying) {
    *file = (usp_dump_file){.settings = settings, .time = time, .descriptor = -1};
    /* A file that could not be removed would escape the folder's limit. */
    if (!USP_MAY_CALL(SYS_unlinkat, AT_FDCWD) || !USP_MAY_CALL(SYS_getdents64, 0) ||
        !USP_MAY_CALL(SYS_read, STDERR_FILENO + 1)) {
        file->failure = -EPERM;
        return false;
    }
    if (!has_spare_descriptors())
        raise_descriptor_limit(file);
    if (is_dying && !has_spare_descriptors())
        close_some_descriptors();
    find_program(file->program);
    file->descriptor = create_part(file);
    if (file->descriptor == -ENOENT) {
        make_folders(settings->dump_folder);
        file->descriptor = create_part(file);
    }
    file->failure = file->descriptor < 0 ? file->descriptor : 0;
    return !file->failure;
}

static long write_at(usp_dump_file *file, uint64_t offset, usp_bytes bytes) {
    uint64_t end = offset + bytes.size;
    if (end > usp_min(file->settings->max_dump_bytes, INT32_MAX))
        return -E2BIG;
    if (offset != file->position) {
        long result = USP_CALL(SYS_lseek, file->descriptor, (long)offset, SEEK_SET);
        if (result < 0)
            return result;
    }
    file->position = end;
    file->size = usp_max(file->size, end);
    return usp_crash_write(file->descriptor, bytes);
}

bool usp_dump_file_write(void *file, uint64_t offset, usp_bytes bytes) {
    usp_dump_file *f = file;
    if (!f->failure)
        f->failure = write_at(f, offset, bytes);
    return !f->failure;
}

static void remove_path(const char *path) {
    USP_CALL(SYS_unlinkat, AT_FDCWD, (long)path, 0);
}

/* Some file systems cannot rename without replacing, and others have no links. */
static long move_to_new_path(const char *from, const char *to) {
    long result = USP_CALL(SYS_renameat2, AT_FDCWD, (long)from, AT_FDCWD, (long)to, KEEP_EXISTING);
    if (result == 0 || result == -EEXIST)
        return result;
    result = USP_CALL(SYS_linkat, AT_FDCWD, (long)from, AT_FDCWD, (long)to, 0);
    if (result == 0)
        remove_path(from);
    return result;
}

static long publish(const usp_dump_file *file, char path[FULL_PATH_SIZE]) {
    long result = -EEXIST;
    for (unsigned i = 0; i < USP_DUMP_NAME_ATTEMPTS && result == -EEXIST; i++) {
        make_path(file, i, "", path);
        result = move_to_new_path(file->part_path, path);
    }
    return result;
}

static void list_entries(void *file, void (*visit)(void *visitor, const char *name),
                         void *visitor) {
    usp_own_list_folder(((const usp_dump_file *)file)->settings->dump_folder, visit, visitor);
}

static void path_of_entry(const usp_dump_file *file, const char *name, char path[FULL_PATH_SIZE]) {
    usp_safe_text text = start_path(file, path);
    usp_safe_add(&text, name);
}

static bool holds_at(long descriptor, long offset, const char expected[sizeof own_mark]) {
    char found[sizeof own_mark] = {0};
    return USP_CALL(SYS_lseek, descriptor, offset, SEEK_SET) >= 0 &&
           USP_CALL(SYS_read, descriptor, (long)found, sizeof found) == sizeof found &&
           memcmp(found, expected, sizeof found) == 0;
}

/* O_NOATIME makes the open fail unless this user owns the file. A handler that was killed has left
 * a part whose header is still zero. */
static bool measure_own(void *file, const char *name, uint64_t *size) {
    static const char no_header[sizeof own_mark] = {0};
    char path[FULL_PATH_SIZE];
    path_of_entry(file, name, path);
    long descriptor = usp_call_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOATIME);
    if (descriptor < 0)
        return false;
    long end = USP_CALL(SYS_lseek, descriptor, 0, SEEK_END);
    bool is_own = holds_at(descriptor, end - (long)sizeof own_mark, own_mark) ||
                  (usp_ends_with(name, USP_DUMP_PART_SUFFIX) && holds_at(descriptor, 0, no_header));
    usp_call_close(descriptor);
    *size = (uint64_t)end;
    return is_own;
}

static void remove_entry(void *file, const char *name) {
    char path[FULL_PATH_SIZE];
    path_of_entry(file, name, path);
    remove_path(path);
}

/* Stands in for strerror, which may allocate. */
static const char *explain(long failure) {
    switch (-failure) {
    case ENOSPC:
    case EDQUOT:
        return "the disk is full";
    case EACCES:
    case EPERM:
    case EROFS:
        return "writing is not permitted";
    case ENOENT:
    case ENOTDIR:
        return "the folder cannot be made";
    case EMFILE:
    case ENFILE:
        return "no descriptor is left";
    case EFBIG:
        return "the dump exceeds the process's limit on the size of files";
    case E2BIG:
        return "the dump exceeds the folder's limit; see UNSPOOL_CRASH_MAX_BYTES";
    default:
        return "writing failed";
    }
}

static void add_failure(const usp_dump_file *file, usp_safe_text *remark) {
    usp_safe_add(remark, "\nNo dump in ");
    usp_safe_add_name(remark, file->settings->dump_folder);
    usp_safe_add(remark, ": ");
    usp_safe_add(remark, explain(file->failure));
    usp_safe_add(remark, "\n");
}

void usp_dump_file_finish(usp_dump_file *file, bool is_whole, usp_safe_text *remark) {
    char path[FULL_PATH_SIZE] = "";
    if (!is_whole && !file->failure)
        file->failure = -EIO;
    usp_dump_file_write(file, file->size, (usp_bytes){(const uint8_t *)own_mark, sizeof own_mark});
    if (file->descriptor >= 0) {
        /* A network's file system may tell of a full disk only now. */
        long result = USP_CALL(SYS_close, file->descriptor);
        if (!file->failure)
            file->failure = result < 0 && result != -EPERM ? result : publish(file, path);
        if (file->failure)
            remove_path(file->part_path);
        usp_dump_folder folder = {file, list_entries, measure_own, remove_entry};
        usp_dump_folder_trim(&folder, file->settings, usp_base_name(path));
    }
    if (file->descriptor_limits[1])
        USP_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (long)file->descriptor_limits, 0);
    if (file->failure) {
        add_failure(file, remark);
        return;
    }
    usp_safe_add(remark, "\nDump: ");
    usp_safe_add_name(remark, path);
    usp_safe_add(remark, "\n");
}
