/* Opens files on behalf of a process that is not trusted, so that a privileged watcher reaches no
 * more than that process could: nothing outside its root, and nothing that its user may not read.
 * Errors leave the subject to the caller. */
#ifndef USP_OS_REACH_H
#define USP_OS_REACH_H

#include "os/file.h"

/* A user who owns nothing and is in no group, and so reads only what everybody may. */
#define USP_ANYBODY UINT32_MAX

/* The prefix of the paths in the watcher's own root. */
#define USP_OUR_ROOT "/proc/self/root"

enum { USP_MAX_GROUPS = 32, USP_ROOT_PATH_SIZE = 32 };

/* All zero sets no limits. */
typedef struct usp_reach {
    bool is_limited;
    uint32_t user;
    uint32_t group_count;
    uint32_t groups[USP_MAX_GROUPS];
    char root[USP_ROOT_PATH_SIZE];    /* "/proc/PID/root", or USP_OUR_ROOT */
    uint64_t root_device, root_inode; /* since the id may pass to another process */
} usp_reach;

static inline bool usp_reach_is_in_our_root(const usp_reach *reach) {
    return strcmp(reach->root, USP_OUR_ROOT) == 0;
}

/* Whether the reach's limits apply to a path. They apply under /proc, where the watched process
 * chooses what a path leads to. Any other path is the watcher's own. `reach` may be NULL. */
static inline bool usp_reach_governs(const usp_reach *reach, const char *path) {
    return reach && reach->is_limited && strncmp(path, "/proc/", strlen("/proc/")) == 0;
}

/* As usp_file_open_regular. A path below the reach's root is resolved within that root. Any other
 * governed path is a link of the kernel's to a mapped file, and only that file is judged. */
usp_status usp_reach_open(const usp_reach *reach, const char *path, usp_file *file, usp_error *err);

/* Fails unless the reach's user may read a regular file that has been opened in another way. */
usp_status usp_reach_check(const usp_reach *reach, usp_file file, usp_error *err);

#endif
