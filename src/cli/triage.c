#include "triage/triage.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/destination.h"
#include "os/thread.h"
#include "output/overview.h"

static const char help[] =
    "Usage: unspool triage [--json] [-o FILE] PATH...\n\n"
    "Groups crashes by their signatures, the largest group first, each with its cause, versions,\n"
    "times and an example; and says which missing symbols would help most. A PATH is anything\n"
    "that 'unspool stack' reads, or a folder, which is read with all its subfolders.\n\n"
    "Options:\n"
    "  --json             one line for each group\n"
    "  -o, --output FILE  write there instead of to standard output; a page if FILE ends in "
    ".html\n\n"
    "Examples:\n"
    "  unspool triage --symbols store/ crashes/\n"
    "  unspool triage --symbols store/ -o crashes.html crashes/\n"
    "  unspool triage --json /var/lib/systemd/coredump | jq -r '[.count, .signature] | @tsv'\n";

enum { REDRAW_INTERVAL_NS = 100000000 };

static const char erase_line[] = "\r\033[K";

static void show_progress(void *listener, size_t done, size_t total) {
    uint64_t *next_redraw_ns = listener;
    uint64_t now = usp_monotonic_ns();
    if (now < *next_redraw_ns)
        return;
    *next_redraw_ns = now + REDRAW_INTERVAL_NS;
    char done_text[USP_GROUPED_NUMBER_SIZE];
    char total_text[USP_GROUPED_NUMBER_SIZE];
    fprintf(stderr, "%sRead %s of %s files\r", erase_line, usp_format_grouped(done, done_text),
            usp_format_grouped(total, total_text));
}

static usp_status read_inputs(const cli_call *call, usp_overview *overview, usp_error *err) {
    uint64_t next_redraw_ns = 0;
    usp_triage_options options = {.paths = call->operands.items,
                                  .path_count = call->operands.count,
                                  .on_progress = cli_can_redraw(stderr) ? show_progress : NULL,
                                  .listener = &next_redraw_ns};
    cli_outlive_cut_files();
    usp_status status = usp_triage(call->context, &options, overview, err);
    if (next_redraw_ns)
        fputs(erase_line, stderr);
    return status;
}

/* A folder may hold anything, but a file that the user named was meant to be read. */
static int report_refused(const usp_overview *overview, bool are_in_printed_overview) {
    int status = overview->input_count > 0 ? CLI_EXIT_OK : CLI_EXIT_FAILURE;
    for (size_t i = 0; i < overview->refused.count; i++) {
        const usp_refused_input *refused = &overview->refused.items[i];
        if (refused->was_named) {
            cli_say("%s", refused->problem);
            status = CLI_EXIT_FAILURE;
        } else if (!are_in_printed_overview) {
            cli_warn("%s", refused->problem);
        }
    }
    if (overview->input_count == 0)
        cli_say("no crash was found; name dumps, cores or reports, or folders that hold them");
    return status;
}

static bool is_page(const cli_destination *to) {
    return to->path && usp_ends_with(to->path, ".html");
}

static int write_overview(const cli_destination *to, const usp_overview *overview,
                          bool wants_json) {
    if (overview->input_count == 0)
        return report_refused(overview, false);
    if (wants_json)
        usp_write_overview_json(to->stream, overview);
    else if (is_page(to))
        usp_write_overview_page(to->stream, overview);
    else
        usp_write_overview_text(to->stream, overview, cli_wants_colour(to->stream));
    return report_refused(overview, !wants_json && !to->path);
}

static int run(cli_call *call) {
    cli_destination to = {0};
    bool wants_json = false;
    const cli_option options[] = {
        {"--json", .flag = &wants_json},
        {"--output", 'o', .value = &to.path},
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (call->operands.count == 0)
        return cli_fail_usage(call, "give the files or folders to read");
    if (wants_json && is_page(&to))
        return cli_fail_usage(call, "give either --json or a file that ends in .html");

    usp_error err;
    if (cli_destination_open(&to, &err) != USP_OK)
        return cli_fail(&err);
    usp_overview overview;
    bool is_read = read_inputs(call, &overview, &err) == USP_OK;
    int status = is_read ? write_overview(&to, &overview, wants_json) : cli_fail(&err);
    bool has_results = is_read && overview.input_count > 0;
    usp_overview_deinit(&overview);
    return cli_destination_close(&to, has_results, status);
}

const cli_command cli_triage = {.name = "triage",
                                .summary = "group many crashes by their signatures",
                                .help = help,
                                .run = run};
