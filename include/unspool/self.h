/* This process's own stacks, and reports of its crashes. Everything here is thread-safe. */
#ifndef UNSPOOL_SELF_H
#define UNSPOOL_SELF_H

#include <stdio.h>
#include <unspool/trace.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The first two are async-signal-safe from their first call on: they allocate nothing, take no
 * lock, and stop at a wild pointer instead of faulting. */

/* As glibc's backtrace: stores up to `capacity` return addresses, the first being in the caller,
 * and returns their number. */
USP_API int usp_backtrace(void **frames, int capacity);

/* Walks from `context`, which is a signal handler's ucontext_t or a Windows CONTEXT; or from the
 * caller if that is NULL. `frame_stride` is the caller's sizeof(usp_frame). Returns the number of
 * frames. `end` may be NULL. */
USP_API size_t usp_capture(const void *context, usp_frame *frames, size_t frame_stride,
                           size_t capacity, usp_end *end);

/* The next five name frames, with inlined calls. They open files and allocate, so they are not for
 * signal handlers. Of a stack of more than 256 frames, they name only the two ends. They need
 * about 64 KiB of stack. */

/* Prints the caller's stack. */
USP_API usp_status usp_print_trace(FILE *out, usp_error *err);
/* Prints what usp_backtrace stored, for as long as those libraries are loaded. */
USP_API usp_status usp_print_backtrace(FILE *out, void *const *frames, int count, usp_error *err);

/* These make a trace, which the caller destroys. `context` may be NULL; one that has a module
 * budget keeps the debug data that it has read for the next trace. */

/* The caller's stack, less `skip` frames of the machine, each with its inlined calls. */
USP_API usp_status usp_trace_capture(usp_context *context, size_t skip, usp_trace **trace,
                                     usp_error *err);
/* What usp_backtrace stored, for as long as those libraries are loaded. */
USP_API usp_status usp_trace_from_backtrace(usp_context *context, void *const *frames, int count,
                                            usp_trace **trace, usp_error *err);
/* The innermost frames of a C++ throw. `exception` is the whole thrown object, and not one of its
 * bases. Fails with USP_E_MISSING if the throw was not noted. */
USP_API usp_status usp_trace_from_exception(usp_context *context, const void *exception,
                                            usp_trace **trace, usp_error *err);

typedef void usp_destructor(void *object);

/* For a hook on __cxa_throw, such as that of unspool.hpp. Notes the stack from the frame that
 * returns to `thrower`, and gives the destructor to throw with instead: that one drops the note,
 * and calls the original. It allocates once, and notes nothing if that fails. */
USP_API usp_destructor *usp_note_exception(void *exception, usp_destructor *destructor,
                                           const void *thrower);

/* From now on a crash prints its cause, the registers and the named stack to standard error. It
 * then takes the course that it would have taken: the previous handler, or death. */
USP_API usp_status usp_crash_handler_install(usp_error *err);

enum {
    /* The process's seccomp filters, if any, kill it for none of the handler's system calls.
     * Without this, a filter that the program itself installs leaves a crash without names and a
     * dump. */
    USP_CRASH_TRUST_SECCOMP = 1 << 0,
    /* A filter may kill the process for nearly any call. A crash then only prints its frames. */
    USP_CRASH_DISTRUST_SECCOMP = 1 << 1,
};

typedef struct usp_crash_options {
    uint32_t size;
    uint32_t flags;
    /* The oldest dumps in the folder are removed to keep within these. 0 means 256 dumps, and
     * 512 MiB. */
    uint64_t max_dumps, max_dump_bytes;
    /* A crash writes DUMP_FOLDER/PROGRAM-TIME-PID.dmp. NULL means $UNSPOOL_CRASH_DIR, and "" that
     * no dump is written. */
    const char *dump_folder;
    const char *version; /* of the program: the annotation "version" */
} usp_crash_options;

/* As usp_crash_handler_install. `options` may be NULL, and its strings are copied. A later call
 * replaces the options of an earlier one. */
USP_API usp_status usp_crash_handler_install_with(const usp_crash_options *options, usp_error *err);

/* Sets a note for later reports and dumps, or removes it if `value` is NULL. There is room for 64
 * keys of up to 63 bytes, without "=". A value is cut after 511 bytes. Not for signal handlers. */
USP_API usp_status usp_crash_annotate(const char *key, const char *value, usp_error *err);

/* Sets aside stack for reporting an overflow of the calling thread's own, until that thread ends.
 * Installing the handler does so for the thread that installs it. */
USP_API usp_status usp_crash_handler_prepare_thread(usp_error *err);

#ifdef __cplusplus
}
#endif

#endif
