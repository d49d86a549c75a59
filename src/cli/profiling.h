/* What the commands that make a profile share: a source, the profiler that it feeds, and the
 * view and the outputs. The order of calls is: prepare, open the source, poll and stop that,
 * finish, deinit. For a profile that comes from no source it is: check, present, deinit. */
#ifndef USP_CLI_PROFILING_H
#define USP_CLI_PROFILING_H

#include "cli/view.h"
#include "output/presentation.h"
#include "profile/profiler.h"
#include "profile/viewing.h"
#include "source/source.h"

#define CLI_OUTPUT_FORMATS_HELP                                                                    \
    "\nThe name of an output picks its format:\n"                                                  \
    "  .html            a flame graph to open in a browser\n"                                      \
    "  .svg             a flame graph as a picture\n"                                              \
    "  .folded          a line for each stack; \"-\" writes these to standard output\n"            \
    "  .pb.gz           pprof\n"                                                                   \
    "  .json, .json.gz  Firefox Profiler\n"

typedef struct cli_profiling {
    /* The command sets these. */
    cli_words outputs;
    cli_view view;
    bool no_inline;
    bool compares; /* two profiles are compared, so no lines are needed */
    /* The samples come from running processes, so they cannot be had again. The summary then goes
     * to standard error, and a profile that cannot be written where it should be is saved
     * elsewhere. */
    bool is_live;
    usp_naming_time naming_time;
    usp_source_options source_options; /* cli_profiling_prepare adds the context and the sink */

    /* cli_profiling_check sets these. */
    const cli_call *call;
    usp_profile_detail detail; /* that the view and the outputs need */

    usp_profiler *profiler;
    usp_source *source;
} cli_profiling;

/* Each function here that returns int returns an exit status. */

/* Checks the view and the outputs, so that a wrong one is found before the work is done. */
int cli_profiling_check(cli_profiling *profiling, const cli_call *call);
usp_status cli_profiling_create_profiler(cli_profiling *profiling, usp_error *err);
/* Calls cli_profiling_check, and then creates the profiler. */
int cli_profiling_prepare(cli_profiling *profiling, const cli_call *call);

/* With `is_live`, this also fails if the view asks for what the source does not measure. */
usp_status cli_profiling_open_source(cli_profiling *profiling, const usp_source_kind *kind,
                                     usp_error *err);

/* As cli_fail, but USP_E_ARG is wrong usage. */
int cli_profiling_fail(const cli_profiling *profiling, const usp_error *err);

bool cli_profiling_uses_standard_output(const cli_profiling *profiling);

/* Prints the source's warnings, takes the profile and destroys the profiler. On success the caller
 * deinitialises the profile. */
usp_status cli_profiling_take(cli_profiling *profiling, usp_profile *profile, usp_error *err);
/* Applies the view to the profile, and writes the outputs and the summary. */
int cli_profiling_present(const cli_profiling *profiling, usp_profile *profile);
/* Takes the profile, and presents it. */
int cli_profiling_finish(cli_profiling *profiling);

/* Writes the outputs and the summary of what has been computed already. */
int cli_profiling_write(const cli_profiling *profiling, const usp_presentation *shown);

void cli_profiling_deinit(cli_profiling *profiling);

#endif
