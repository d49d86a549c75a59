#include "cli/inputs.h"
#include "os/input.h"
#include "profile/first_names.h"

#include <stdlib.h>

static const char help[] =
    "Usage: unspool diff [OPTION]... BEFORE AFTER\n\n"
    "Compares two profiles, of one build or of two, and prints the functions whose share of the\n"
    "whole has changed by more than the chance of sampling explains, the largest change first.\n"
    "Each input is a perf recording or a saved profile, as for 'unspool report'.\n\n"
    "Examples:\n"
    "  unspool diff before.pb.gz after.pb.gz\n"
    "  unspool diff -o change.html before.pb.gz after.pb.gz\n"
    "  unspool diff --fail-above 2 main.pb.gz branch.pb.gz\n"
    "  unspool diff --value in-use --sort total monday.pb.gz friday.pb.gz\n\n"
    "Options:\n"
    "  -o, --output FILE    write the comparison; may be repeated\n"
    "  --fail-above POINTS  exit with 3 if a function's share grew by more than this many\n"
    "                       percentage points, and by more than chance explains\n"
    "  --no-inline          leave inlined calls out\n"
    "  -e, --event NAME     the event to count in a perf recording\n" CLI_VIEW_HELP
    "\nThe name of an output picks its format:\n"
    "  .html, .svg  a flame graph that is coloured by change, as a page or as a picture\n"
    "  .folded      a line for each stack, with both counts; \"-\" is standard output\n"
    "  .pb.gz       pprof, with BEFORE as the base, as 'pprof -diff_base' saves it\n";

enum { EXIT_HAS_GROWN = 3 };

/* Shares are fractions, so a growth of exactly the limit could come out a little above it. */
#define ROUNDING 1e-9

typedef struct diff {
    cli_profiling profiling;
    const char *limit_text;
    double limit; /* in points */
} diff;

static bool parse_limit(const char *text, double *limit) {
    char *end = NULL;
    *limit = strtod(text, &end);
    return end != text && (end[0] == '\0' || strcmp(end, "%") == 0) && *limit >= 0 && *limit <= 100;
}

static const char *name_of(const usp_comparison *comparison, const usp_change *change) {
    const usp_profile *profile = &comparison->profile;
    return usp_profile_text(profile, profile->functions.items[change->function].name);
}

static int check_growth(const diff *d, const usp_comparison *comparison) {
    const usp_change *real = usp_comparison_largest_growth(comparison, true);
    const usp_change *noise = usp_comparison_largest_growth(comparison, false);
    if (real && usp_change_in_points(real) > d->limit + ROUNDING) {
        cli_say("the share of %.200s grew by %.1f points, and --fail-above allows %g",
                name_of(comparison, real), usp_change_in_points(real), d->limit);
        return EXIT_HAS_GROWN;
    }
    if (noise && d->limit > 0 && usp_change_in_points(noise) > d->limit + ROUNDING)
        cli_warn("a share grew by %.1f points, but chance explains that; record for longer, or at "
                 "a higher rate, to be sure of changes as small as %g",
                 usp_change_in_points(noise), d->limit);
    return CLI_EXIT_OK;
}

static int compare(const diff *d, usp_profile *before, usp_profile *after) {
    if (!usp_profile_recognise_processes(before, after) ||
        !usp_profile_recognise_processes(after, before))
        return cli_fail_memory();
    const usp_view *view = &d->profiling.view.chosen;
    const char *const *paths = d->profiling.call->operands.items;
    const usp_profile *const profiles[] = {before, after};
    const char *const names[] = {usp_input_name(paths[USP_BEFORE]),
                                 usp_input_name(paths[USP_AFTER])};
    usp_error err;
    usp_comparison comparison;
    usp_presentation shown = {&comparison.profile, view, .comparison = &comparison};
    int status = usp_comparison_init(&comparison, profiles, names, &view->rows, &err) == USP_OK
                     ? cli_profiling_write(&d->profiling, &shown)
                     : cli_fail(&err);
    if (status == CLI_EXIT_OK && d->limit_text)
        status = check_growth(d, &comparison);
    usp_comparison_deinit(&comparison);
    return status;
}

/* On success the caller deinitialises the profile. */
static int read_side(diff *d, usp_side side, usp_profile *profile) {
    const char *const *path = &d->profiling.call->operands.items[side];
    usp_view view = d->profiling.view.chosen;
    int status = cli_read_inputs(&d->profiling, path, 1, &view, profile);
    usp_error err;
    if (status != CLI_EXIT_OK || usp_view_apply(&view, profile, &err) == USP_OK)
        return status;
    usp_profile_deinit(profile);
    usp_error_add_subject(&err, "%s", usp_input_name(*path));
    return cli_profiling_fail(&d->profiling, &err);
}

static int read_and_compare(diff *d) {
    usp_profile before;
    usp_profile after;
    int status = read_side(d, USP_BEFORE, &before);
    if (status != CLI_EXIT_OK)
        return status;
    status = read_side(d, USP_AFTER, &after);
    if (status == CLI_EXIT_OK) {
        status = compare(d, &before, &after);
        usp_profile_deinit(&after);
    }
    usp_profile_deinit(&before);
    return status;
}

static int parse_and_run(cli_call *call, diff *d) {
    const cli_option options[] = {
        {"--output", 'o', .values = &d->profiling.outputs},
        {"--fail-above", .value = &d->limit_text},
        {"--no-inline", .flag = &d->profiling.no_inline},
        {"--event", 'e', .value = &d->profiling.source_options.event},
        CLI_VIEW_OPTIONS(&d->profiling.view),
    };
    if (!cli_start(call, options, USP_COUNT_OF(options)))
        return call->exit_status;
    if (call->operands.count != USP_SIDE_COUNT)
        return cli_fail_usage(call, "name two profiles, from before and from after a change");
    if (d->limit_text && !parse_limit(d->limit_text, &d->limit))
        return cli_fail_usage(call,
                              "--fail-above takes percentage points from 0 to 100, such as 2");
    if (d->profiling.view.chosen.source_folder)
        cli_warn("lines differ between builds, so a comparison has none and --source adds nothing");
    int status = cli_profiling_check(&d->profiling, call);
    return status == CLI_EXIT_OK ? read_and_compare(d) : status;
}

static int run(cli_call *call) {
    diff d = {.profiling = {.compares = true, .naming_time = USP_NAME_EARLY}};
    int status = parse_and_run(call, &d);
    cli_profiling_deinit(&d.profiling);
    return status;
}

const cli_command cli_diff = {
    .name = "diff", .summary = "show what changed between two profiles", .help = help, .run = run};
