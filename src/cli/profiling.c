#include "cli/profiling.h"

#include "os/output_file.h"
#include "output/profile_formats.h"

int cli_check_profile_outputs(const cli_call *call, const cli_words *outputs,
                              usp_profile_detail *detail) {
    *detail = USP_DETAIL_NAMES;
    for (size_t i = 0; i < outputs->count; i++) {
        const char *path = outputs->items[i];
        const usp_profile_format *format = usp_profile_format_of(path);
        if (!format)
            return cli_fail_usage(
                call, "%s: an output's name must end in .html, .folded, .pb.gz, .json or .json.gz",
                path);
        usp_error err;
        if (usp_output_file_check(path, &err) != USP_OK)
            return cli_fail(&err);
        if (format->detail > *detail)
            *detail = format->detail;
    }
    return CLI_EXIT_OK;
}

int cli_write_profile_outputs(const cli_words *outputs, const usp_profile *profile) {
    int status = CLI_EXIT_OK;
    for (size_t i = 0; i < outputs->count; i++) {
        usp_error err;
        if (usp_write_profile_file(outputs->items[i], profile, &err) != USP_OK)
            status = cli_fail(&err);
    }
    return status;
}

int cli_profiling_start(cli_profiling *profiling, const cli_call *call, bool is_live) {
    usp_profiler_options *options = &profiling->options;
    *options = (usp_profiler_options){.event = profiling->event,
                                      .kallsyms = profiling->kallsyms,
                                      .with_inlines = !profiling->no_inline};
    int status = cli_check_profile_outputs(call, &profiling->outputs, &options->detail);
    if (status != CLI_EXIT_OK)
        return status;
    usp_error err;
    if (usp_perf_session_create(call->context, is_live, &profiling->session, &err) != USP_OK ||
        usp_profiler_create(profiling->session, options, &profiling->profiler, &err) != USP_OK)
        return cli_fail(&err);
    return CLI_EXIT_OK;
}

int cli_profiling_finish(cli_profiling *profiling, const char *input, FILE *summary) {
    usp_error err;
    const usp_profile *profile = NULL;
    if (usp_profiler_finish(profiling->profiler, &profile, &err) != USP_OK) {
        usp_error_add_subject(&err, "%s", input);
        return cli_fail(&err);
    }
    int status = cli_write_profile_outputs(&profiling->outputs, profile);
    usp_write_profile_summary(summary, profile, cli_wants_colour(summary));
    return status;
}

void cli_profiling_deinit(cli_profiling *profiling) {
    usp_profiler_destroy(profiling->profiler);
    usp_perf_session_destroy(profiling->session);
    usp_vector_deinit(NULL, &profiling->outputs);
}
