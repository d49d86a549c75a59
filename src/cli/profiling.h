/* What `record` and `report` share: a session, its profiler, and the outputs. */
#ifndef USP_CLI_PROFILING_H
#define USP_CLI_PROFILING_H

#include "cli/cli.h"
#include "profile/profiler.h"

#define CLI_OUTPUT_FORMATS_HELP                                                                    \
    "\nThe name of an output picks its format:\n"                                                  \
    "  .html            a flame graph to open in a browser\n"                                      \
    "  .folded          a line for each stack\n"                                                   \
    "  .pb.gz           pprof\n"                                                                   \
    "  .json, .json.gz  Firefox Profiler\n"

typedef struct cli_profiling {
    cli_words outputs;
    bool no_inline;
    const char *event, *kallsyms;

    usp_profiler_options options;
    usp_perf_session *session;
    usp_profiler *profiler;
} cli_profiling;

/* Each returns an exit status. */

/* So that a wrong output is found before the work is done. `detail` receives what they need. */
int cli_check_profile_outputs(const cli_call *call, const cli_words *outputs,
                              usp_profile_detail *detail);
int cli_write_profile_outputs(const cli_words *outputs, const usp_profile *profile);

/* Also checks the outputs. */
int cli_profiling_start(cli_profiling *profiling, const cli_call *call, bool is_live);
/* Writes the outputs, and the summary to `summary`. `input` names the recording in errors. */
int cli_profiling_finish(cli_profiling *profiling, const char *input, FILE *summary);

void cli_profiling_deinit(cli_profiling *profiling);

#endif
