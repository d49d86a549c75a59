/* The files that a triage reads: those that the user named, and all files below the named
 * folders. */
#ifndef USP_TRIAGE_INPUTS_H
#define USP_TRIAGE_INPUTS_H

#include "triage/overview.h"

#include <unspool/module.h>

typedef struct usp_triage_input {
    const char *path; /* owned by the overview */
    uint32_t time;    /* when the file was written, in seconds since 1970 */
    /* Hashes of the identities of the executable and of all modules, or 0. They only set the order
     * of the work. */
    uint32_t build, libraries;
    bool was_named;
} usp_triage_input;

typedef USP_VECTOR(usp_triage_input) usp_triage_inputs;

/* A pipe or a device could keep a worker waiting, so it is never opened. False when memory runs
 * out. */
bool usp_list_triage_inputs(const char *const *paths, size_t count, usp_overview *overview,
                            usp_triage_inputs *inputs);

/* Fills in what can be learned of an input without loading it. Thread-safe. */
void usp_glance_at_input(usp_context *context, usp_triage_input *input);

#endif
