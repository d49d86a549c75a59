/* What Apple's two forms of crash report share. Specification: Apple's "Examining the fields in a
 * crash report" and "Interpreting the JSON format of a crash report". */
#ifndef USP_SOURCE_REPORT_APPLE_H
#define USP_SOURCE_REPORT_APPLE_H

#include "source/report/draft.h"

/* The annotation for the system's remark on an exception, such as "Thread stack size exceeded". */
#define USP_APPLE_MESSAGE_KEY "exception"

#define USP_APPLE_EXCEPTION_LABEL "Last Exception Backtrace"
#define USP_APPLE_APPLICATION_LABEL "Application Specific Backtrace"

/* "NUMBER IMAGE 0xADDRESS FUNCTION + DISTANCE (FILE:LINE)", which backtrace_symbols prints too. The
 * address is taken for a return address. An image's name may hold numbers, so the number that is
 * `expected` is preferred. */
bool usp_apple_parse_frame(usp_bytes line, uint64_t expected, usp_bytes *prefix,
                           usp_reported_frame *frame);

/* False if the text is no UUID. A UUID that is all zero gives no identity. */
bool usp_apple_scan_uuid(usp_bytes *text, usp_identity *identity);
/* Takes such spellings as "ARM-64 (Native)", "X86-64" and "arm64e". */
usp_cpu usp_apple_cpu(usp_bytes name);
/* Takes such spellings as "macOS 14.0 (23A344)" and "iPhone OS 17.1". */
void usp_apple_set_system(usp_draft *draft, usp_bytes text);

/* What a report has said of its exception so far. */
typedef struct usp_apple_exception {
    const char *type, *signal;
    bool has_code;
    uint64_t code;
} usp_apple_exception;

/* Reads "0xCODE, 0xSUBCODE" or "KERN_INVALID_ADDRESS at 0xADDRESS", after the type is known. */
void usp_apple_read_codes(usp_draft *draft, usp_apple_exception *exception, usp_bytes text);
void usp_apple_set_exception(usp_draft *draft, const usp_apple_exception *exception);

/* Starts the stack at which a thread threw the exception that no code has caught. */
void usp_apple_start_throw(usp_draft *draft, uint64_t thread_id, const char *label);

/* Adds a line of "Application Specific Information" to the message, unless it says nothing. */
void usp_apple_add_information(usp_draft *draft, usp_bytes line);

#endif
