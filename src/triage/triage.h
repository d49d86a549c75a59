/* Reads many snapshots on all processors, and groups them by their signatures. */
#ifndef USP_TRIAGE_TRIAGE_H
#define USP_TRIAGE_TRIAGE_H

#include "triage/overview.h"

#include <unspool/module.h>

typedef struct usp_triage_options {
    const char *const *paths; /* files and folders */
    size_t path_count;
    /* Is called after each input, by any thread but by one at a time. May be NULL. */
    void (*on_progress)(void *listener, size_t done, size_t total);
    void *listener;
} usp_triage_options;

/* An input that cannot be used is listed in the overview, so this fails only for want of memory.
 * Deinitialise the overview after a failure too. */
usp_status usp_triage(usp_context *context, const usp_triage_options *options,
                      usp_overview *overview, usp_error *err);

#endif
