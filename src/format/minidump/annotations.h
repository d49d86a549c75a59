/* What a program, and Apple's libraries, have noted in a minidump. Borrows the file's bytes and
 * allocates nothing. Specifications: Crashpad's minidump_extensions.h; for Apple's crash info,
 * rust-minidump's format.rs. All text is UTF-8. */
#ifndef USP_FORMAT_MINIDUMP_ANNOTATIONS_H
#define USP_FORMAT_MINIDUMP_ANNOTATIONS_H

#include "format/minidump/minidump.h"

enum { USP_MINIDUMP_MAX_APPLE_RECORDS = 20 };

typedef struct usp_minidump_annotation {
    /* An entry of a module's list has no key. On macOS it is a message from Apple's crash info. */
    bool has_key;
    usp_bytes key, value;
} usp_minidump_annotation;

typedef void usp_minidump_annotation_fn(void *context, const usp_minidump_annotation *annotation);

/* Visits the process's annotations, and then each module's, as far as they are text. Fails at the
 * end if any was damaged, or if there are too many. */
usp_status usp_minidump_visit_annotations(const usp_minidump *dump,
                                          usp_minidump_annotation_fn *visit, void *context,
                                          usp_error *err);

/* One library's __crash_info section. Numbers are 0, and text is "", where it has none. */
typedef struct usp_apple_crash_record {
    uint64_t thread, dialog_mode, abort_cause;
    const char *module, *message, *signature, *backtrace, *second_message;
} usp_apple_crash_record;

/* Gives the records before the first damaged one, and USP_E_MISSING if the stream is absent. */
usp_status
usp_minidump_read_apple_records(const usp_minidump *dump,
                                usp_apple_crash_record records[USP_MINIDUMP_MAX_APPLE_RECORDS],
                                size_t *count, usp_error *err);

#endif
