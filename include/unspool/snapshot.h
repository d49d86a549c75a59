/* Snapshots: the threads, memory and modules of a process, from a dump, a core or the process
 * itself, ready for a walker and a symbolizer. */
#ifndef UNSPOOL_SNAPSHOT_H
#define UNSPOOL_SNAPSHOT_H

#include <stdio.h>
#include <unspool/walk.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Never changes once it is made, so any number of threads may use it at once. All that the calls
 * below return is borrowed from it. Text is as the input has it, and may be anything. */
typedef struct usp_snapshot usp_snapshot;

/* Opens a minidump, a Breakpad microdump, an ELF core, a crash report in text, or a WebAssembly
 * trap or coredump, which it tells apart by content. A path of "-" is standard input. A pipe, or a
 * file that is compressed with zstd, lz4, xz or gzip, is first copied to a temporary file. */
USP_API usp_status usp_snapshot_open(usp_context *context, const char *path,
                                     usp_snapshot **snapshot, usp_error *err);
/* Stops another Linux process with ptrace, copies its registers and stacks, and lets it go on. It
 * fails while a debugger or another capture holds that process. */
USP_API usp_status usp_snapshot_capture(usp_context *context, uint32_t pid, usp_snapshot **snapshot,
                                        usp_error *err);
USP_API void usp_snapshot_destroy(usp_snapshot *snapshot);

/* Writes a captured process as a minidump. `out` is an empty binary file that can be sought in. */
USP_API usp_status usp_snapshot_write_minidump(const usp_snapshot *snapshot, FILE *out,
                                               usp_error *err);

/* What the input does not say is 0. The time is that of the crash, in seconds since 1970. */
USP_API usp_os usp_snapshot_os(const usp_snapshot *snapshot);
USP_API usp_cpu usp_snapshot_cpu(const usp_snapshot *snapshot);
USP_API uint64_t usp_snapshot_pid(const usp_snapshot *snapshot);
USP_API uint64_t usp_snapshot_time(const usp_snapshot *snapshot);

/* Returns the key of a note that the program has left, such as "version"; NULL past the last. */
USP_API const char *usp_snapshot_annotation_at(const usp_snapshot *snapshot, size_t index,
                                               const char **value);

USP_API const usp_address_space *usp_snapshot_address_space(const usp_snapshot *snapshot);

/* The loaded modules, the executable first; NULL past the last. The load address is 0 if a report
 * does not give it. The last two arguments may be NULL. */
USP_API usp_module *usp_snapshot_module_at(const usp_snapshot *snapshot, size_t index,
                                           uint64_t *load_address, uint64_t *size);

typedef struct usp_snapshot_thread {
    uint64_t id;
    const char *name;               /* NULL if it is not known */
    const usp_registers *registers; /* NULL if there are none to walk from */
    const usp_memory *memory;       /* all that was saved; the window is this thread's stack */
} usp_snapshot_thread;

/* In the input's order; NULL past the last. */
USP_API const usp_snapshot_thread *usp_snapshot_thread_at(const usp_snapshot *snapshot,
                                                          size_t index);

/* Walks the thread at `index`, and so sets the walk's space, registers and memory too. The frames
 * of a crash report or a WebAssembly trap come only from here. Fails if nothing was saved to walk
 * from. */
USP_API usp_status usp_snapshot_walk(const usp_snapshot *snapshot, size_t index, usp_walker *walker,
                                     usp_walk *walk, usp_error *err);

enum {
    USP_LANGUAGE_CALL_INLINED = 1 << 0, /* into the next call */
    USP_LANGUAGE_CALL_MISSING =
        1 << 1, /* stands for calls that could not be read, and has no text */
};

/* A call in Python, Java or JavaScript. The text lasts as long as the snapshot. */
typedef struct usp_language_call {
    const char *language; /* such as "Python"; NULL for a stub that the runtime has generated */
    const char *function;
    const char *file; /* NULL if it is not known */
    uint32_t line;    /* 0 if it is not known */
    uint32_t flags;
    /* The frame of the walk that runs this call. It equals the walk's `frame_count` for callers
     * beyond the end of an incomplete walk. */
    uint64_t frame_index;
} usp_language_call;

typedef void usp_language_visitor(void *context, const usp_language_call *call);

/* Does what usp_snapshot_walk does, and then shows `visit` each call of a language that the thread
 * runs, innermost first. Only cores and captured processes hold such calls. */
USP_API usp_status usp_snapshot_walk_mixed(const usp_snapshot *snapshot, size_t index,
                                           usp_walker *walker, usp_walk *walk,
                                           usp_language_visitor *visit, void *context,
                                           usp_error *err);

typedef struct usp_crash {
    const char *reason;                /* such as "SIGSEGV / SEGV_MAPERR"; NULL if not recorded */
    uint64_t address;                  /* that could not be accessed, or else of the instruction */
    const usp_snapshot_thread *thread; /* NULL if it is not known */
} usp_crash;

/* NULL if the process had not crashed. */
USP_API const usp_crash *usp_snapshot_crash(const usp_snapshot *snapshot);

/* One line for each part of the input that was damaged and passed over; NULL past the last. */
USP_API const char *usp_snapshot_warning(const usp_snapshot *snapshot, size_t index);

#ifdef __cplusplus
}
#endif

#endif
