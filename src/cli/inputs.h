/* The INPUT of `report` and `diff`: a perf recording, or a saved profile of any format. */
#ifndef USP_CLI_INPUTS_H
#define USP_CLI_INPUTS_H

#include "cli/cli.h"
#include "profile/profile.h"

typedef struct cli_input_options {
    usp_context *context;
    usp_profile_detail detail; /* the least that a profile of a recording must have */
    bool no_inline;
    const char *event, *kallsyms; /* for recordings; each may be NULL */
} cli_input_options;

/* Gives the sum of one or more inputs, of which "-" is standard input. It prints warnings and
 * errors, and returns an exit status. On success the caller deinitialises the profile. */
int cli_read_inputs(const cli_input_options *options, const char *const *paths, size_t count,
                    usp_profile *profile);

#endif
