/* The generated code of one process, and the files in which its JIT compilers describe that code:
 * its perf map, the jitdump files that it has mapped, and those of the process that it was forked
 * from. A process that maps no generated code has no files, and costs no system call.
 *
 * Reference counted. One thread, the source's, calls the functions that tell of the process. Any
 * thread may read the files and look code up. */
#ifndef USP_STACK_JIT_H
#define USP_STACK_JIT_H

#include "stack/jit_file.h"

#include <unspool/module.h>

typedef struct usp_jit usp_jit;

typedef struct usp_jit_options {
    uint32_t pid;
    bool is_live;             /* the process may still be running */
    bool has_monotonic_times; /* its samples are timed by CLOCK_MONOTONIC */
    uint32_t user;            /* of a process that is not live; 0 if it is not known */
} usp_jit_options;

/* Opens nothing. NULL when memory runs out. */
usp_jit *usp_jit_create(usp_context *context, const usp_jit_options *options);
usp_jit *usp_jit_retain(usp_jit *jit);
void usp_jit_release(usp_jit *jit);

/* The source's thread reports what the process does through the next functions. Those named
 * usp_jit_note are false when memory runs out. */

/* The process, which is new, is a fork of `parent`. `time` is 0 if it is not known. */
void usp_jit_inherit(usp_jit *jit, usp_jit *parent, uint64_t time);
/* The files that are found from now on are opened within these limits. */
void usp_jit_limit_reach(usp_jit *jit, const usp_reach *reach);
/* The process has executable memory that is in no file. */
bool usp_jit_note_code(usp_jit *jit);
/* Whether a mapping of this path is how a JIT announces its jitdump file. */
bool usp_jit_is_dump_path(const char *path);
bool usp_jit_note_dump(usp_jit *jit, const char *path, uint64_t inode, uint64_t start,
                       uint64_t size);
/* The process was in generated code at this time, so its perf map may exist by now. */
bool usp_jit_note_sample(usp_jit *jit, uint64_t time);
/* Whether the time of a sample can decide which function it was in. For the source's thread. */
bool usp_jit_is_dated(const usp_jit *jit);

/* For a process that was saved at `saved_ns` since 1970, perhaps on another machine. Reads the
 * files, and keeps those that the judge finds to be the process's own. */
bool usp_jit_verify(usp_jit *jit, usp_jit_judge *judge, const void *state, int64_t saved_ns);

/* Whether a jitdump file has unwinding data. It reads those files if they may have grown since
 * before `time`. For the threads that walk. */
bool usp_jit_has_eh_frames(usp_jit *jit, uint64_t time);

/* Reads what has been written to the files since the last call. False when memory runs out. */
bool usp_jit_read(usp_jit *jit);

/* Answers from what has been read. The function lasts as long as the JIT. */
usp_jit_match usp_jit_find(usp_jit *jit, uint64_t address, uint64_t time);

/* Gives the next problem that has kept a file from being used; false after the last. Start
 * `position` at 0. */
bool usp_jit_next_problem(usp_jit *jit, size_t *position, usp_error *problem);

#endif
