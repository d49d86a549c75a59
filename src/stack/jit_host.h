/* What the host tells about a process that has a JIT compiler, and about that JIT's files. */
#ifndef USP_STACK_JIT_HOST_H
#define USP_STACK_JIT_HOST_H

#include "base/alloc.h"
#include "os/file.h"

#define USP_ANY_USER UINT32_MAX

typedef struct usp_jit_process {
    uint32_t own_pid; /* as the process knows it, inside its container */
    uint32_t user;    /* who owns the files that it creates */
    /* Since 1970. A file that was last written before this is an earlier process's. */
    uint64_t earliest_start_ns;
    uint64_t latest_start_time; /* on CLOCK_MONOTONIC; 0 if it is not known */
    int64_t clock_offset_ns;    /* by which its CLOCK_MONOTONIC is ahead of ours */
    bool has_own_tmp;           /* its /tmp is another folder than ours */
    /* The process has started no program since it was forked, so it has its parent's code. */
    bool is_fork;
    uint32_t parent_pid; /* of a fork whose parent still runs the same program; else 0 */
} usp_jit_process;

/* A process that is gone is described as a child of ours with no container. */
usp_jit_process usp_jit_describe_process(const usp_allocator *allocator, uint32_t pid);

/* Opens the /tmp of a running process. The handle stays of use after its container has ended. */
bool usp_jit_open_tmp(uint32_t pid, usp_file *folder);
/* Opens a regular file in `folder`. It follows no link, since one could lead out of the
 * container. */
usp_status usp_jit_open_in(usp_file folder, const char *name, usp_file *file, usp_error *err);

/* Whether the file belongs to `user`, to us or to root. Any owner will do for USP_ANY_USER. */
bool usp_jit_has_trusted_owner(usp_file file, uint32_t user);

#endif
