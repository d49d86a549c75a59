/* What `record` and `report` share: a session, its profiler, and the outputs. */
#ifndef USP_CLI_PROFILING_H
#define USP_CLI_PROFILING_H

#include "cli/cli.h"
#include "profile/profiler.h"

typedef struct cli_profiling {
    cli_words outputs;
    bool no_inline;
    const char *event, *kallsyms;

    usp_perf_session *session;
    usp_profiler *profiler;
} cli_profiling;

/* Each returns an exit status. */

/* Also checks the outputs, so that a wrong one is found before the work is done. */
int cli_profiling_start(cli_profiling *profiling, const cli_call *call, bool is_live);
/* Writes the outputs, and the summary to `summary`. `input` names the recording in errors. */
int cli_profiling_finish(cli_profiling *profiling, const char *input, FILE *summary);

void cli_profiling_deinit(cli_profiling *profiling);

#endif
