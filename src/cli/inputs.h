/* The INPUT of `report` and `diff`: a perf recording, a saved profile of any format, or an
 * agent's folder. */
#ifndef USP_CLI_INPUTS_H
#define USP_CLI_INPUTS_H

#include "cli/profiling.h"

/* Gives the sum of one or more inputs, of which "-" is standard input. Call cli_profiling_check
 * first. It prints warnings and errors, and returns an exit status. On success the caller
 * deinitialises the profile. It may be called again for other inputs. `view` is the one that will
 * be applied; its range of time is cleared if the choice of files has already applied that
 * range. */
int cli_read_inputs(cli_profiling *profiling, const char *const *paths, size_t count,
                    usp_view *view, usp_profile *profile);

#endif
