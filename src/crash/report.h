/* The parts of a crash report that need no files. Async-signal-safe. */
#ifndef USP_CRASH_REPORT_H
#define USP_CRASH_REPORT_H

#include "crash/annotations.h"
#include "self/backtrace_record.h"
#include "self/walk.h"

enum {
    /* Enough for USP_BACKTRACE_MAX_SHOWN frames with the longest paths. */
    USP_REPORT_SIZE = USP_BACKTRACE_MAX_SHOWN * (USP_PATH_SIZE + 256),
    USP_NAMING_TIMEOUT_MS = 30000,
    /* Naming within the crashed process may meet a lock that is held for good. */
    USP_OWN_NAMING_TIMEOUT_MS = 8000,
};

/* A report is the line with the cause, then these parts in this order, then the frames with or
 * without names. docs/reference/in-process.md gives the layout. */

void usp_report_add_registers(usp_safe_text *text, const usp_registers *registers);
/* All that a later naming needs: the report's version, the frames' addresses and their modules.
 * `time` is in seconds since 1970, or 0. */
void usp_report_add_addresses(usp_safe_text *text, const usp_own_walk *walk, uint64_t time);
void usp_report_add_annotations(usp_safe_text *text, const usp_annotation_copy *annotations);
void usp_report_add_heading(usp_safe_text *text, uint64_t pid, uint64_t thread);

/* The record for usp_write_backtrace. */
void usp_report_add_record(usp_safe_text *text, const usp_own_walk *walk, uint64_t pid);

/* The frames as module and offset, from such a record. */
void usp_report_add_unnamed(usp_safe_text *text, usp_bytes record);

#endif
