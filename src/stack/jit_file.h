/* One perf map or jitdump file: finds it, decides whether to believe it, and follows it as it
 * grows. A running process's file is held open, since it may be deleted, or vanish with its
 * container, before the profile is named. Reference counted and thread-safe. */
#ifndef USP_STACK_JIT_FILE_H
#define USP_STACK_JIT_FILE_H

#include "os/reach.h"
#include "stack/jit_host.h"
#include "symbol/jit_log.h"

typedef struct usp_jit_file usp_jit_file;

typedef struct usp_jit_file_spec {
    usp_jit_format format;
    const char *path; /* as the process knows it */
    const char *sysroot;
    uint32_t live_pid; /* 0 unless the process may still be running */
    usp_jit_process process;
    usp_reach reach;
    bool has_monotonic_times; /* the samples do */
    /* The process's mapping of a jitdump file. An inode of 0 is not known. */
    uint64_t inode, mapping_start, mapping_end;
} usp_jit_file_spec;

/* Reads nothing yet. NULL when memory runs out. */
usp_jit_file *usp_jit_file_create(const usp_allocator *allocator, const usp_jit_file_spec *spec);
usp_jit_file *usp_jit_file_retain(usp_jit_file *file);
void usp_jit_file_release(usp_jit_file *file);

/* Only the reach ever changes. The spec's strings are the file's own. */
const usp_jit_file_spec *usp_jit_file_spec_of(const usp_jit_file *file);

/* Opens a running process's file, if it exists by now. */
void usp_jit_file_hold(usp_jit_file *file);

/* Reads what was written since the last call. False when memory runs out. */
bool usp_jit_file_read(usp_jit_file *file);

/* The rest answer from what has been read. */

usp_jit_match usp_jit_file_find(usp_jit_file *file, uint64_t address, uint64_t time);
bool usp_jit_file_has_eh_frames(usp_jit_file *file);
/* When the file was last written, since 1970. */
int64_t usp_jit_file_modified_ns(usp_jit_file *file);
/* False if there is none. A perf map that does not exist is no problem. */
bool usp_jit_file_problem(usp_jit_file *file, usp_error *problem);

/* Says whether a function at this address speaks for (1) or against (-1) its file's being the
 * process's own, or for neither (0). */
typedef int usp_jit_judge(const void *state, uint64_t address);

/* Stops believing the file unless most of its functions speak for it. */
void usp_jit_file_judge(usp_jit_file *file, usp_jit_judge *judge, const void *state);

#endif
