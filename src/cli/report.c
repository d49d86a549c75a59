#include "cli/profiling.h"
#include "output/trace_summary.h"
#include "source/perf/reader.h"

#include <inttypes.h>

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

static int report_trace(cli_profiling *profiling, const char *path, usp_pt_recording *trace) {
    usp_traced_profile result;
    usp_error err;
    int status = CLI_EXIT_OK;
    if (usp_trace_profile(trace, &profiling->options, &result, &err) == USP_OK) {
        status = cli_write_profile_outputs(&profiling->outputs, &result.profile);
        usp_write_trace_summary(stdout, &result, cli_wants_colour(stdout));
    } else {
        usp_error_add_subject(&err, "%s", path);
        status = cli_fail(&err);
    }
    usp_profile_deinit(&result.profile);
    return status;
}

static int report_recording(cli_profiling *profiling, const char *path, usp_pt_recording *trace) {
    usp_error cut;
    usp_error err;
    if (usp_perf_read_or_index(profiling->session, path, trace, &cut, &err) != USP_OK)
        return cli_fail(&err);
    /* A trace's records are read closely only while it is played back. */
    int status = trace->file ? report_trace(profiling, path, trace) : CLI_EXIT_OK;
    warn_of_damage(profiling->session, &cut);
    return trace->file ? status : cli_profiling_finish(profiling, path, stdout);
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

    usp_pt_recording trace;
    usp_pt_recording_init(&trace, profiling->session, profiling->event);
    status = report_recording(profiling, call->operands.items[0], &trace);
    usp_pt_recording_deinit(&trace);
    return status;
}

static int run(cli_call *call) {
    cli_profiling profiling = {0};
    int status = report(call, &profiling);
    cli_profiling_deinit(&profiling);
    return status;
}

const cli_command cli_report = {
    .name = "report", .summary = "turn a perf recording into a profile", .help = help, .run = run};
