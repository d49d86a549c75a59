/* One thread's crash: what that thread leaves for the handler's threads, and what they find. */
#ifndef USP_CRASH_WINDOWS_CRASH_H
#define USP_CRASH_WINDOWS_CRASH_H

#include "crash/annotations.h"
#include "runtime/last_words/dying_process.h"
#include "self/walk.h"

#include <windows.h>

/* The start of a TEB, which holds the bounds of the stack and the last error. */
enum { USP_SAVED_ENVIRONMENT_SIZE = 256 };

typedef struct usp_windows_crash {
    usp_minidump_exception exception;
    CONTEXT context;
    uint8_t environment_block[USP_SAVED_ENVIRONMENT_SIZE]; /* as it was before the handler ran */

    uint64_t time; /* in seconds since 1970 */
    usp_registers registers;
    usp_own_walk walk;
    usp_annotation_copy annotations;
    char last_words[USP_LAST_WORDS_SIZE];
} usp_windows_crash;

#endif
