#include "cli/profiling.h"

#include "base/text.h"
#include "cli/downloads.h"
#include "os/output_file.h"
#include "os/thread.h"
#include "output/profile_formats.h"
#include "output/text.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_standard_output(const char *path) {
    return strcmp(path, "-") == 0;
}

static const usp_profile_format *format_of(const char *path) {
    return usp_profile_format_of(is_standard_output(path) ? ".folded" : path);
}

int cli_profiling_prepare(cli_profiling *profiling, const cli_call *call) {
    usp_profile_options options = {USP_DETAIL_NAMES, !profiling->no_inline, profiling->naming_time};
    usp_error err;
    for (size_t i = 0; i < profiling->outputs.count; i++) {
        const char *path = profiling->outputs.items[i];
        const usp_profile_format *format = format_of(path);
        if (!format)
            return cli_fail_usage(
                call, "%s: an output's name must end in .html, .folded, .pb.gz, .json or .json.gz",
                path);
        if (!is_standard_output(path) && usp_output_file_check(path, &err) != USP_OK)
            return cli_fail(&err);
        if (format->detail > options.detail)
            options.detail = format->detail;
    }
    if (usp_profiler_create(call->context, &options, &profiling->profiler, &err) != USP_OK)
        return cli_fail(&err);
    profiling->source_options.context = call->context;
    profiling->source_options.sink = usp_profiler_sink(profiling->profiler);
    return CLI_EXIT_OK;
}

usp_status cli_profiling_open_source(cli_profiling *profiling, const usp_source_kind *kind,
                                     usp_error *err) {
    return usp_source_create(kind, &profiling->source_options, &profiling->source, err);
}

bool cli_profiling_uses_standard_output(const cli_profiling *profiling) {
    for (size_t i = 0; i < profiling->outputs.count; i++)
        if (is_standard_output(profiling->outputs.items[i]))
            return true;
    return false;
}

static void announce(const char *path) {
    fputs("Wrote ", stderr);
    usp_write_plain(stderr, path, "");
    fputc('\n', stderr);
}

/* The command may have removed the output's folder, or filled its disk. */
static void save_elsewhere(const char *wanted, const usp_profile *profile) {
    const char *folder = getenv("TMPDIR");
    char path[USP_PATH_SIZE];
    if (usp_format(path, sizeof path, "%s/unspool-%" PRIu64 "-%s",
                   folder && folder[0] ? folder : "/tmp", usp_calendar_ns(),
                   usp_base_name(wanted)) &&
        usp_write_profile_file(path, profile, NULL) == USP_OK)
        cli_warn("the profile is saved as %s instead", path);
}

static int write_output(const cli_profiling *profiling, const char *path,
                        const usp_profile *profile) {
    usp_error err;
    if (is_standard_output(path))
        return usp_write_folded(stdout, profile, &err) == USP_OK ? CLI_EXIT_OK : cli_fail(&err);
    if (usp_write_profile_file(path, profile, &err) == USP_OK)
        return CLI_EXIT_OK;
    int status = cli_fail(&err);
    if (profiling->is_live)
        save_elsewhere(path, profile);
    return status;
}

static int write_results(const cli_profiling *profiling, const usp_profile *profile) {
    const cli_words *outputs = &profiling->outputs;
    FILE *summary =
        profiling->is_live || cli_profiling_uses_standard_output(profiling) ? stderr : stdout;
    int status = CLI_EXIT_OK;
    for (size_t i = 0; i < outputs->count; i++) {
        if (write_output(profiling, outputs->items[i], profile) != CLI_EXIT_OK)
            status = CLI_EXIT_FAILURE;
    }
    fflush(stdout);
    usp_error err;
    if (usp_write_profile_summary(summary, profile, cli_wants_colour(summary), &err) != USP_OK)
        return cli_fail(&err);
    for (size_t i = 0; profiling->is_live && status == CLI_EXIT_OK && i < outputs->count; i++)
        if (!is_standard_output(outputs->items[i]))
            announce(outputs->items[i]);
    return status;
}

int cli_profiling_finish(cli_profiling *profiling) {
    cli_let_interruptions_cancel_downloads();
    const usp_account *account = &profiling->source->account;
    for (size_t i = 0; i < account->warnings.count; i++)
        cli_warn("%s", account->warnings.items[i]);
    usp_error err;
    usp_profile profile;
    if (usp_profiler_take(profiling->profiler, account, &profile, &err) != USP_OK)
        return cli_fail(&err);
    /* The writers can then use the memory that the profiler had. */
    usp_profiler_destroy(profiling->profiler);
    profiling->profiler = NULL;
    int status = write_results(profiling, &profile);
    usp_profile_deinit(&profile);
    return status;
}

void cli_profiling_deinit(cli_profiling *profiling) {
    usp_profiler_destroy(profiling->profiler);
    usp_source_destroy(profiling->source);
    usp_vector_deinit(NULL, &profiling->outputs);
}
