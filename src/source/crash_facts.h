/* What an input records about a crash and its program, beyond the threads and the modules. Loaders
 * only fill these in; snapshot/ draws the conclusions. Text lasts as long as the snapshot. Text is
 * NULL, and a number 0, where the input does not say. */
#ifndef USP_SOURCE_CRASH_FACTS_H
#define USP_SOURCE_CRASH_FACTS_H

#include "base/vector.h"
#include "format/minidump/annotations.h"

/* The keys of annotations that unspool's own handler writes, and its readers know. */
#define USP_ANNOTATION_VERSION "version"
#define USP_ANNOTATION_MESSAGE "abort_message" /* Crashpad's key for a program's last words */

typedef struct usp_annotation {
    const char *key, *value;
} usp_annotation;

typedef enum usp_fault_access {
    USP_FAULT_UNKNOWN,
    USP_FAULT_READ,
    USP_FAULT_WRITE,
    USP_FAULT_EXECUTE,
} usp_fault_access;

typedef struct usp_crash_facts {
    /* The signal or exception in a minidump's terms, whatever the input: on Linux and Android its
     * `code` is the signal and its `flags` are si_code. Its context is not used. */
    bool has_exception;
    usp_minidump_exception exception;
    bool has_lost_exception; /* damage hides whether there was a crash, and in which thread */
    usp_fault_access access; /* where a report tells what a signal does not */
    /* The program's last words, such as an abort message or a sanitizer's headline. */
    const char *message;
    uint64_t sender; /* the process that sent the signal */
    uint64_t time;   /* of the crash, in seconds since 1970 */
    /* 1 + the index of the stack that led to the crash, such as where an exception was thrown. */
    size_t throwing_thread;
    USP_VECTOR(usp_annotation) annotations;
    const usp_apple_crash_record *apple_records; /* NULL if the input has no such stream */
    size_t apple_record_count;

    /* What is mapped at the exception's address. */
    const char *file_at_address;
    bool is_address_readable;
    uint64_t thread_pointer; /* of the crashed thread */
    uint64_t loader;         /* the address of the dynamic loader */

    /* If the input is cut short: the least number of bytes that it lacks, and a sentence that says
     * so to the user. */
    uint64_t missing_size;
    const char *truncation;
} usp_crash_facts;

#endif
