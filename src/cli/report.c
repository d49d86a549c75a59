#include "cli/inputs.h"

static const char help[] =
    "Usage: unspool report [OPTION]... INPUT...\n\n"
    "Prints the hottest functions of a perf recording or a saved profile, and writes it in other\n"
    "formats. It reads pprof, folded stacks and unspool's own pages, and merges several inputs.\n"
    "A folder stands for the profiles that 'unspool agent' has kept in it.\n"
    "From an Intel Processor Trace it counts every instruction and call.\n"
    "An INPUT of \"-\" is standard input.\n\n"
    "Examples:\n"
    "  perf record --call-graph dwarf,32768 -- ./server\n"
    "  unspool report -o server.html perf.data\n"
    "  unspool report --focus parse server.html\n"
    "  unspool report -o week.html monday.pb.gz tuesday.pb.gz\n"
    "  unspool report --since 10m --until 5m /var/lib/unspool\n"
    "  perf record --call-graph dwarf -o - -- ./server | unspool report -\n"
    "  perf record -e intel_pt//u -- ./server && unspool report perf.data\n\n"
    "Options:\n"
    "  -o, --output FILE  write the profile; may be repeated\n"
    "  --no-inline        leave inlined calls out\n"
    "  -e, --event NAME   the recorded event to count; by default the first that has samples\n"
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
    if (call->operands.count == 0)
        return cli_fail_usage(call, "name a recording or a saved profile, such as perf.data");
    int status = cli_profiling_check(profiling, call);
    if (status != CLI_EXIT_OK)
        return status;
    usp_profile profile;
    status = cli_read_inputs(profiling, call->operands.items, call->operands.count,
                             &profiling->view.chosen, &profile);
    if (status != CLI_EXIT_OK)
        return status;
    status = cli_profiling_present(profiling, &profile);
    usp_profile_deinit(&profile);
    return status;
}

static int run(cli_call *call) {
    cli_profiling profiling = {.naming_time = USP_NAME_EARLY};
    int status = report(call, &profiling);
    cli_profiling_deinit(&profiling);
    return status;
}

const cli_command cli_report = {.name = "report",
                                .summary =
                                    "show, filter, merge or convert recordings and saved profiles",
                                .help = help,
                                .run = run};
