/* What went wrong, in the few words that all systems and all kinds of input agree on. A failed
 * assertion, an uncaught exception and a damaged heap are all an abort, since telling them apart
 * needs messages or symbols that not every input has. */
#ifndef USP_SNAPSHOT_SIGNATURE_FAILURE_H
#define USP_SNAPSHOT_SIGNATURE_FAILURE_H

#include "snapshot/cause.h"

enum { USP_FAILURE_NAME_SIZE = 64 };

typedef struct usp_failure {
    char name[USP_FAILURE_NAME_SIZE];
    bool is_overflow;
    bool is_bad_access;
    bool is_unknown; /* the input says only that there was a crash */
    /* An instruction failed. Otherwise the program, or another, asked for the end or the dump. */
    bool is_fault;
} usp_failure;

extern const usp_failure usp_stack_overflow, usp_abort;

usp_failure usp_failure_of(const usp_snapshot *snapshot, const usp_cause *cause);

#endif
