/* The parts of a crash report that need no files. Async-signal-safe. */
#ifndef USP_CRASH_REPORT_H
#define USP_CRASH_REPORT_H

#include "self/backtrace_record.h"
#include "self/walk.h"

enum {
    /* Enough for USP_BACKTRACE_MAX_SHOWN frames with the longest paths. */
    USP_REPORT_SIZE = USP_BACKTRACE_MAX_SHOWN * (USP_PATH_SIZE + 256),
    USP_NAMING_TIMEOUT_MS = 30000,
    /* Naming within the crashed process may meet a lock that is held for good. */
    USP_OWN_NAMING_TIMEOUT_MS = 8000,
};

/* After the line with the cause: the registers, and the heading of the thread's stack. */
void usp_report_add_thread(usp_safe_text *text, const usp_registers *registers, uint64_t pid,
                           uint64_t thread);

/* The record for usp_write_backtrace. */
void usp_report_add_record(usp_safe_text *text, const usp_own_walk *walk, uint64_t pid);

/* The frames as module and offset, from such a record. */
void usp_report_add_unnamed(usp_safe_text *text, usp_bytes record);

#endif
