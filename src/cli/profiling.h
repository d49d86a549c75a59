/* What the commands that make a profile share: a source, the profiler that it feeds, and the
 * outputs. The order of calls is: prepare, open the source, poll and stop that, finish, deinit. */
#ifndef USP_CLI_PROFILING_H
#define USP_CLI_PROFILING_H

#include "cli/cli.h"
#include "profile/profiler.h"
#include "source/source.h"

#define CLI_OUTPUT_FORMATS_HELP                                                                    \
    "\nThe name of an output picks its format:\n"                                                  \
    "  .html            a flame graph to open in a browser\n"                                      \
    "  .folded          a line for each stack; \"-\" writes these to standard output\n"            \
    "  .pb.gz           pprof\n"                                                                   \
    "  .json, .json.gz  Firefox Profiler\n"

typedef struct cli_profiling {
    /* The command sets these. */
    cli_words outputs;
    bool no_inline;
    /* The samples come from running processes, so they cannot be had again. The summary then goes
     * to standard error, and a profile that cannot be written where it should be is saved
     * elsewhere. */
    bool is_live;
    usp_naming_time naming_time;
    usp_source_options source_options; /* cli_profiling_prepare adds the context and the sink */

    usp_profiler *profiler;
    usp_source *source;
} cli_profiling;

/* Checks the outputs, so that a wrong one is found before the work is done, and creates the
 * profiler. Returns an exit status. */
int cli_profiling_prepare(cli_profiling *profiling, const cli_call *call);

usp_status cli_profiling_open_source(cli_profiling *profiling, const usp_source_kind *kind,
                                     usp_error *err);

bool cli_profiling_uses_standard_output(const cli_profiling *profiling);

/* Prints the source's warnings, and writes the outputs and the summary. Returns an exit status. */
int cli_profiling_finish(cli_profiling *profiling);

void cli_profiling_deinit(cli_profiling *profiling);

#endif
