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
    bool has_monotonic_times; /* the samples are timed by CLOCK_MONOTONIC */
    /* The process's mapping of a jitdump file. An inode of 0 is not known. */
    uint64_t inode, mapping_start, mapping_end;
} usp_jit_file_spec;

/* Reads nothing yet. NULL when memory runs out. */
usp_jit_file *usp_jit_file_create(const usp_allocator *allocator, const usp_jit_file_spec *spec);
usp_jit_file *usp_jit_file_retain(usp_jit_file *file);
void usp_jit_file_release(usp_jit_file *file);

/* The file's copy of its spec, in which only the reach ever changes. The file owns the path, and
 * borrows the sysroot. */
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
/* Gives what has kept the file from being used; false if nothing has. A perf map that does not
 * exist is no problem. */
bool usp_jit_file_problem(usp_jit_file *file, usp_error *problem);

/* Weighs a function that the file puts at `address`: 1 if that suggests that the file is the
 * process's own, -1 if it suggests the opposite, and else 0. */
typedef int usp_jit_judge(const void *state, uint64_t address);

/* Gives the file up unless the judge's verdicts on its functions add up to more than 0. */
void usp_jit_file_judge(usp_jit_file *file, usp_jit_judge *judge, const void *state);

#endif
