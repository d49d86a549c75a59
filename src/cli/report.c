#include "cli/profiling.h"

static const char help[] =
    "Usage: unspool report [OPTION]... PERF_DATA\n\n"
    "Unwinds and names the samples of a perf recording, and prints the hottest functions.\n"
    "From an Intel Processor Trace it counts every instruction and call instead.\n"
    "A PERF_DATA of \"-\" is standard input.\n\n"
    "Examples:\n"
    "  perf record --call-graph dwarf,32768 -- ./server\n"
    "  unspool report -o server.html perf.data\n"
    "  perf record --call-graph dwarf -o - -- ./server | unspool report -\n"
    "  perf record -e intel_pt//u -- ./server && unspool report perf.data\n\n"
    "Options:\n"
    "  -o, --output FILE  write the profile; may be repeated\n"
    "  --no-inline        leave inlined calls out\n"
    "  -e, --event NAME   the event to count; by default the first that has samples\n"
    "  --kallsyms FILE    the recorded machine's /proc/kallsyms\n" CLI_VIEW_HELP
        CLI_OUTPUT_FORMATS_HELP;

static int report(cli_call *call, cli_profiling *profiling) {
    usp_source_options *source = &profiling->source_options;
    const cli_option options[] = {
        {"--output", 'o', .values = &profiling->outputs},
        {"--no-inline", .flag = &profiling->no_inline},
        {"--event", 'e', .value = &source->event},
        {"--kallsyms", .value = &source->kallsyms},
        CLI_VIEW_OPTIONS(&profiling->view),
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (call->operands.count != 1)
        return cli_fail_usage(call, "name one recording, such as perf.data");
    source->path = call->operands.items[0];
    cli_outlive_cut_files();
    int status = cli_profiling_prepare(profiling, call);
    if (status != CLI_EXIT_OK)
        return status;
    usp_error err;
    if (cli_profiling_open_source(profiling, &usp_source_recording, &err) != USP_OK ||
        usp_source_drain(profiling->source, &err) != USP_OK)
        return cli_fail(&err);
    return cli_profiling_finish(profiling);
}

static int run(cli_call *call) {
    cli_profiling profiling = {.naming_time = USP_NAME_EARLY};
    int status = report(call, &profiling);
    cli_profiling_deinit(&profiling);
    return status;
}

const cli_command cli_report = {
    .name = "report", .summary = "turn a perf recording into a profile", .help = help, .run = run};
