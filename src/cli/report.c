#include "cli/profiling.h"
#include "source/perf/reader.h"

#include <inttypes.h>

static const char help[] =
    "Usage: unspool report [OPTION]... PERF_DATA\n\n"
    "Unwinds and names the samples of a perf recording, and prints the hottest functions.\n"
    "A PERF_DATA of \"-\" is standard input.\n\n"
    "Examples:\n"
    "  perf record --call-graph dwarf,32768 -- ./server\n"
    "  unspool report -o server.html perf.data\n"
    "  perf record --call-graph dwarf -o - -- ./server | unspool report -\n\n"
    "Options:\n"
    "  -o, --output FILE  write the profile; may be repeated\n"
    "  --no-inline        leave inlined calls out\n"
    "  --event NAME       the event to count; by default the first that has samples\n"
    "  --kallsyms FILE    the recorded machine's /proc/kallsyms\n" CLI_OUTPUT_FORMATS_HELP;

static void warn_of_damage(const usp_perf_session *session, const usp_error *cut) {
    char message[1024];
    if (session->damaged_count)
        cli_warn("%s; damaged records left out: %" PRIu64,
                 usp_error_format(&session->first_damage, message, sizeof message),
                 session->damaged_count);
    if (cut->status != USP_OK)
        cli_warn("%s", usp_error_format(cut, message, sizeof message));
}

static int report(cli_call *call, cli_profiling *profiling) {
    const cli_option options[] = {
        {"--output", 'o', .values = &profiling->outputs},
        {"--no-inline", .flag = &profiling->no_inline},
        {"--event", .value = &profiling->event},
        {"--kallsyms", .value = &profiling->kallsyms},
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (call->operands.count != 1)
        return cli_fail_usage(call, "name one recording, such as perf.data");
    int status = cli_profiling_start(profiling, call, false);
    if (status != CLI_EXIT_OK)
        return status;

    const char *path = call->operands.items[0];
    usp_error cut;
    usp_error err;
    if (usp_perf_read(profiling->session, path, &cut, &err) != USP_OK)
        return cli_fail(&err);
    warn_of_damage(profiling->session, &cut);
    return cli_profiling_finish(profiling, path, stdout);
}

static int run(cli_call *call) {
    cli_profiling profiling = {0};
    int status = report(call, &profiling);
    cli_profiling_deinit(&profiling);
    return status;
}

const cli_command cli_report = {
    .name = "report", .summary = "turn a perf recording into a profile", .help = help, .run = run};
