/* The kernel could judge for us if we took the user's identity, but that needs CAP_SETUID, which is
 * as good as root. So paths are resolved here, a name at a time. Specification: path_resolution(7).
 */
#include "os/reach.h"

#include "base/text.h"
#include "os/posix/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MAX_STEPS = 512, /* names that are opened for one path, its links included */
    DESCRIPTOR_PATH_SIZE = 32,
    OWNER_SHIFT = 6,
    GROUP_SHIFT = 3,
};

/* A path on its way through a root. */
typedef struct resolution {
    const usp_reach *reach;
    int root, place;             /* descriptors that only name a file */
    struct stat status;          /* of `place` */
    char reached[USP_PATH_SIZE]; /* the path of `place` within the root, with no links in it */
    char rest[USP_PATH_SIZE];
} resolution;

static const char *path_of(int descriptor, char path[DESCRIPTOR_PATH_SIZE]) {
    usp_format(path, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", descriptor);
    return path;
}

static bool is_in_group(const usp_reach *reach, gid_t group) {
    for (size_t i = 0; i < reach->group_count; i++)
        if (reach->groups[i] == group)
            return true;
    return false;
}

/* `wanted` is a permission as "others" have it. An access control list may deny what the mode
 * allows, so a file with such a list is permitted only to its owner. */
static bool permits(const usp_reach *reach, int descriptor, const struct stat *status,
                    mode_t wanted) {
    char path[DESCRIPTOR_PATH_SIZE];
    if (reach->user == 0)
        return true;
    if (status->st_uid == reach->user)
        return status->st_mode >> OWNER_SHIFT & wanted;
    return (status->st_mode >> (is_in_group(reach, status->st_gid) ? GROUP_SHIFT : 0) & wanted) &&
           getxattr(path_of(descriptor, path), "system.posix_acl_access", NULL, 0) <= 0;
}

static usp_status fail_to_open(int system_error, usp_error *err) {
    if (system_error == ENOENT || system_error == ENOTDIR)
        return usp_fail(err, USP_E_MISSING, "no such file");
    return usp_fail_system(err, system_error, "cannot be opened");
}

static usp_status fail_permission(usp_error *err) {
    return usp_fail(err, USP_E_SYSTEM, "is not used, since the process's user may not read it");
}

usp_status usp_reach_check(const usp_reach *reach, usp_file file, usp_error *err) {
    struct stat status;
    if (!reach->is_limited)
        return USP_OK;
    if (fstat((int)file.handle, &status) != 0)
        return fail_to_open(errno, err);
    if (!S_ISREG(status.st_mode))
        return usp_fail(err, USP_E_UNSUPPORTED, "is not a regular file");
    return permits(reach, (int)file.handle, &status, S_IROTH) ? USP_OK : fail_permission(err);
}

/* `named` is an O_PATH descriptor, since merely opening a device can have effects. */
static usp_status open_for_reading(const usp_reach *reach, int named, usp_file *file,
                                   usp_error *err) {
    char path[DESCRIPTOR_PATH_SIZE];
    USP_TRY(usp_reach_check(reach, (usp_file){named}, err));
    file->handle = open(path_of(named, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return file->handle >= 0 ? USP_OK : fail_to_open(errno, err);
}

static usp_status move_to(resolution *r, int place, usp_error *err) {
    if (r->place != r->root)
        close(r->place);
    r->place = place;
    return fstat(place, &r->status) == 0 ? USP_OK : fail_to_open(errno, err);
}

/* Starts again from the root, with `folder` and `name` before the rest. Going up in any other way
 * could leave the root, if a folder were moved meanwhile. */
static usp_status start_over(resolution *r, const char *folder, const char *name, usp_error *err) {
    char whole[USP_PATH_SIZE];
    if (!usp_format(whole, sizeof whole, "%s/%s/%s", folder, name, r->rest))
        return fail_to_open(ENAMETOOLONG, err);
    memcpy(r->rest, whole, strlen(whole) + 1);
    r->reached[0] = '\0';
    return move_to(r, r->root, err);
}

static usp_status go_up(resolution *r, usp_error *err) {
    char *last_slash = strrchr(r->reached, '/');
    if (last_slash)
        *last_slash = '\0';
    return start_over(r, r->reached, "", err);
}

static usp_status follow_link(resolution *r, usp_error *err) {
    char target[USP_PATH_SIZE];
    ssize_t size = readlinkat(r->place, "", target, sizeof target - 1);
    if (size <= 0)
        return fail_to_open(ENOENT, err);
    target[size] = '\0';
    return start_over(r, target[0] == '/' ? "" : r->reached, target, err);
}

static usp_status enter(resolution *r, const char *name, usp_error *err) {
    if (!S_ISDIR(r->status.st_mode))
        return fail_to_open(ENOTDIR, err);
    if (!permits(r->reach, r->place, &r->status, S_IXOTH))
        return fail_permission(err);
    if (strcmp(name, "..") == 0)
        return go_up(r, err);
    if (strcmp(name, ".") == 0)
        return USP_OK;
    int next = openat(r->place, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0)
        return fail_to_open(errno, err);
    USP_TRY(move_to(r, next, err));
    if (S_ISLNK(r->status.st_mode))
        return follow_link(r, err);
    size_t used = strlen(r->reached);
    return usp_format(r->reached + used, sizeof r->reached - used, "/%s", name)
               ? USP_OK
               : fail_to_open(ENAMETOOLONG, err);
}

/* Takes the next name off the rest of the path. False if none is left. */
static bool take_name(resolution *r, char name[USP_PATH_SIZE]) {
    const char *start = r->rest + strspn(r->rest, "/");
    size_t size = strcspn(start, "/");
    memcpy(name, start, size);
    name[size] = '\0';
    memmove(r->rest, start + size, strlen(start + size) + 1);
    return size > 0;
}

static usp_status resolve(resolution *r, const char *path, usp_error *err) {
    char name[USP_PATH_SIZE];
    USP_TRY(start_over(r, "", path, err));
    usp_file_stamp root = usp_host_stamp(&r->status);
    if (root.device != r->reach->root_device || root.inode != r->reach->root_inode)
        return fail_to_open(ENOENT, err);
    for (size_t steps = 0; take_name(r, name); steps++)
        USP_TRY(steps < MAX_STEPS ? enter(r, name, err) : fail_to_open(ELOOP, err));
    return USP_OK;
}

usp_status usp_reach_open(const usp_reach *reach, const char *path, usp_file *file,
                          usp_error *err) {
    if (!usp_reach_governs(reach, path))
        return usp_file_open_regular(path, file, err);
    size_t root_size = strlen(reach->root);
    bool is_in_root = usp_starts_with(path, reach->root) && path[root_size] == '/';
    int start = open(is_in_root ? reach->root : path, O_PATH | O_CLOEXEC);
    if (start < 0)
        return fail_to_open(errno, err);
    resolution r = {reach, start, .place = start};
    usp_status status = is_in_root ? resolve(&r, path + root_size, err) : USP_OK;
    if (status == USP_OK)
        status = open_for_reading(reach, r.place, file, err);
    if (r.place != start)
        close(r.place);
    close(start);
    return status;
}
