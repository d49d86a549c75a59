/* Reads a JIT compiler's log, which is a perf map or a jitdump file, into a list of functions. The
 * JIT may still be writing, so the log comes in parts. Not thread-safe.
 * Specification of the perf map: jit-interface.txt in the kernel's tree. */
#ifndef USP_SYMBOL_JIT_LOG_H
#define USP_SYMBOL_JIT_LOG_H

#include "base/map.h"
#include "format/jitdump.h"
#include "symbol/jit_code.h"

typedef enum usp_jit_format { USP_PERF_MAP, USP_JITDUMP } usp_jit_format;

/* How the times in a jitdump file relate to those of the samples. */
typedef struct usp_jit_clock {
    bool is_monotonic; /* the samples' clock is CLOCK_MONOTONIC; if not, the times are of no use */
    int64_t offset_ns; /* by which the JIT's time namespace is ahead */
} usp_jit_clock;

typedef struct usp_jit_log {
    usp_jit_format format;
    usp_jit_clock clock;
    usp_jit_code_list list;

    /* The rest is for a jitdump file. */
    bool has_header;
    usp_jitdump_header header;
    usp_map code_by_serial;
    usp_jit_code next; /* the lines and the unwinding data for the next function */
} usp_jit_log;

void usp_jit_log_init(usp_jit_log *log, const usp_allocator *allocator, usp_jit_format format,
                      usp_jit_clock clock);
void usp_jit_log_deinit(usp_jit_log *log);

/* Takes all whole lines or records off `bytes`, and copies what it needs. A damaged line or record
 * is passed over; the error is for damage that hides the rest of the log. */
usp_status usp_jit_log_add(usp_jit_log *log, usp_bytes *bytes, usp_error *err);

/* Forgets all that was added, so that the next bytes are the start of a log. */
void usp_jit_log_restart(usp_jit_log *log);

#endif
